// The CPU's kernel only moves bytes, and so is the same for every instruction set.
#include <cstring>

#include "cpu/flat.h"
#include "ops/layout/im2col/plan.h"

namespace foothill::ops::im2col {
namespace {

class PatchWriter {
 public:
  explicit PatchWriter(const Call& call)
      : h_(call, 0),
        w_(call, 1),
        channels_(call.shape(kX)[3]),
        shape_(call.output(kY).shape()),
        padding_(static_cast<int>(call.attr<int64_t>(kPadValue))),
        x_(call.input(kX)),
        y_(call.output(kY)) {}

  void write_row(int64_t row) {
    const int64_t size = shape_[2] * shape_[3];
    const int64_t line_size = w_.size * channels_;
    y_.write<char>(row * size, size, [&](char* y) {
      for (int64_t tap = 0; tap < h_.kernel; ++tap, y += w_.kernel * channels_) {
        const int64_t source = h_.source(row % shape_[1], tap);
        const int64_t begin = (row / shape_[1] * h_.size + source) * line_size;
        spread(h_.has(source) && line_size > 0 ? x_.read<char>(begin, line_size) : nullptr, y);
      }
    });
  }

 private:
  // Gives each patch its part of one line of the image, or of the padding if that is null.
  void spread(const char* line, char* y) const {
    const int64_t depth = shape_[3];
    for (int64_t place = 0, places = shape_[2]; place < places; ++place, y += depth) {
      const int64_t first = w_.source(place, 0);
      if (line != nullptr && w_.dilation == 1 && w_.has(first) && w_.has(first + w_.kernel - 1)) {
        std::memcpy(y, line + first * channels_, w_.kernel * channels_);
        continue;
      }
      for (int64_t tap = 0; tap < w_.kernel; ++tap) {
        const int64_t source = w_.source(place, tap);
        if (line != nullptr && w_.has(source)) {
          std::memcpy(y + tap * channels_, line + source * channels_, channels_);
        } else {
          std::memset(y + tap * channels_, padding_, channels_);
        }
      }
    }
  }

  Axis h_;
  Axis w_;
  int64_t channels_;
  Shape shape_;
  int padding_;
  cpu::Reader x_;
  cpu::Writer y_;
};

}  // namespace

void run_on_cpu(const Call& call) {
  parallel_for(*call.executor, split_of(call), [&](int64_t first, int64_t last) {
    PatchWriter patches(call);
    for (int64_t row = first; row < last; ++row) patches.write_row(row);
  });
}

}  // namespace foothill::ops::im2col
