#include "ops/conv/patches.h"

#include <cstring>

#include "cpu/copy.h"

namespace foothill::ops::conv {

void Patches::gather(int64_t row, int64_t first, int64_t count, std::int8_t* patches) {
  const auto& [h, w, padding] = window_;
  const int64_t line_size = w.size * channels_;
  for (int64_t tap = 0; tap < h.kernel; ++tap, patches += w.kernel * channels_) {
    const int64_t source = h.source(row % rows_, tap);
    const int64_t begin = (row / rows_ * h.size + source) * line_size;
    const bool inside = h.has(source) && line_size > 0;
    spread(inside ? x_.read<std::int8_t>(begin, line_size) : nullptr, first, count, patches);
  }
}

// Gives each patch its part of one line of the image, or of the padding if that is null.
void Patches::spread(const std::int8_t* line, int64_t first, int64_t count, std::int8_t* to) const {
  const auto& [h, w, padding] = window_;
  const int64_t part = w.kernel * channels_;
  const int64_t depth = h.kernel * part;
  for (int64_t i = 0; i < count;) {
    const int64_t left = w.source(first + i, 0);
    if (line != nullptr && w.dilation == 1 && left >= 0 && left + w.kernel <= w.size) {
      // Every part from here to the right edge lies in one piece.
      const int64_t run = std::min(count - i, (w.size - w.kernel - left) / w.stride + 1);
      cpu::copy({to + i * depth, depth, 1}, {line + left * channels_, w.stride * channels_, 1}, run,
                part, 1);
      i += run;
      continue;
    }
    for (int64_t tap = 0; tap < w.kernel; ++tap) {
      const int64_t source = w.source(first + i, tap);
      std::int8_t* pixel = to + i * depth + tap * channels_;
      if (line != nullptr && w.has(source)) {
        std::memcpy(pixel, line + source * channels_, channels_);
      } else {
        std::memset(pixel, padding, channels_);
      }
    }
    ++i;
  }
}

}  // namespace foothill::ops::conv
