// The decoder of every quantized format of weights in a float product. See cpu_float_formats.h.
//
// A block's codes are made into rows of int8 or float16 in the cache (cpu_expand.h). Those are then
// widened, offset, scaled and rounded in registers.
#pragma once

#include "gemm/cpu_codes.h"
#include "gemm/cpu_expand.h"
#include "gemm/cpu_float_kernel.h"
#include "gemm/cpu_spans.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {

// Rounds to nearest even. A NaN must have no payload in its low 16 bits.
FOOTHILL_LANE F32 rounded_to_bfloat16(F32 x) {
  const I32 bits = as_int(x);
  return as_float(wrapping_add(bits, ((bits >> 16) & 1) + 0x7FFF) & ~0xFFFF);
}

FOOTHILL_LANE F32 rounded_to_float16(F32 x) {
#ifdef FOOTHILL_HIGHWAY
  return hn::PromoteTo(df, hn::DemoteTo(Narrow<hwy::float16_t>(), x.v));
#else
  return widen_float16(narrow_to_float16(x));
#endif
}

// Rounds to nearest even in two operations, by Veltkamp's splitting. `shift` is 2 to the number of
// bits that are dropped. The last bit of x must be zero, and x * shift must not overflow.
FOOTHILL_LANE F32 rounded_by_splitting(F32 x, F32 shift) {
  return fma(x, -shift, x * (shift + 1.0f));
}

// Serves one span, K block by K block.
class CodedDecoder {
 public:
  CodedDecoder(const Span& span, const Coding& coding, Buffer& scratch)
      : span_(span),
        coding_(coding),
        codes_(*span.block.weight, span.block.matrix, coding),
        scratch_(scratch) {
    std::ranges::fill(scales_, 1.0f);
    std::ranges::fill(offsets_, kNoOffset);
  }

  template <class Take>
  Take decode(const WeightBlock& block, const WeightBlock& next, Take take) {
    if (block.column == span_.column) {
      ahead_ = codes_.prefetcher({next.k, next.column, next.depth, span_.width}, 4);
    }
    const Window rows = expand(block);
    for (int64_t k = 0; k < block.depth;) {
      const int64_t group = (block.k + k) / coding_.group_size;
      const int64_t end = std::min(block.depth, (group + 1) * coding_.group_size - block.k);
      read_parameters(group, block);
      take = expands_to_float16(coding_.format) ? dequantize<Float16>(rows, k, end, take)
                                                : dequantize<std::int8_t>(rows, k, end, take);
      k = end;
    }
    return take;
  }

 private:
  // Returns the block as rows of kBlockWidth expanded codes.
  [[gnu::noinline]] Window expand(const WeightBlock& block) {
    const DType format = coding_.format;
    const int64_t depth = codes_.along_k() ? round_up(block.depth, 64) : block.depth;
    Window rows = codes_.read({block.k, block.column, depth, kBlockWidth}, scratch_);
    if (codes_.along_k()) {
      transpose_bytes(rows, transposed_);
      rows = {transposed_, kBlockWidth, 1, rows.width, kBlockWidth};
    }
    if (format == DType::kInt8) return rows;
    auto* bytes = reinterpret_cast<std::int8_t*>(expanded_);
    if (expands_to_float16(format)) {
      expand_floats(format, rows, expanded_);
    } else if (codes_.along_k()) {
      split_nibbles(format, rows.data, rows.depth, bytes);
    } else {
      expand_nibbles(format, rows, bytes);
    }
    const int64_t pitch = expands_to_float16(format) ? 2 * kBlockWidth : kBlockWidth;
    return {reinterpret_cast<const std::uint8_t*>(bytes), pitch, 1, depth, pitch};
  }

  [[gnu::noinline]] void read_parameters(int64_t group, const WeightBlock& block) {
    if (coding_.offset) {
      read_parameter(coding_.offset, span_.block.group, group, block.column, block.width, offsets_);
    }
    // The unit of a float4, which has no offset, joins the scale. It is too small to overflow it.
    const float unit = std::min(unit_of(coding_.format), 1.0f);
    if (!coding_.scale) {
      std::ranges::fill(scales_, unit);
      return;
    }
    read_parameter(coding_.scale, span_.block.group, group, block.column, block.width, scales_);
    for (int64_t i = 0; i < kBlockWidth && unit != 1; i += kLanes) {
      store(scales_ + i, load(scales_ + i, Full()) * unit, Full());
    }
  }

  // Says whether an int8 code may be dequantized by splitting, as it nearly always may. With a
  // small whole offset the sum needs no rounding. Its product with a scale of the target's type is
  // then exact, ends in zeros, and is a whole number of the target's subnormals.
  [[gnu::noinline]] bool may_split() const {
    const bool to_float16 = coding_.rounding == DType::kFloat16;
    const F32 largest = to_float16 ? 65504.0f : 0x1p100f;
    const bool is_foreign = coding_.scale.dtype != coding_.rounding || unit_of(coding_.format) != 1;
    I32 faults = 0;
    for (int64_t i = 0; i < kBlockWidth; i += kLanes) {
      const F32 scale = load(scales_ + i, Full());
      const F32 offset = abs(load(offsets_ + i, Full()));
      Mask holds = offset <= 1024.0f && offset + 0x1p23f - 0x1p23f == offset &&
                   (offset + 128.0f) * abs(scale) <= largest;
      if (is_foreign) {
        holds =
            holds && scale == (to_float16 ? rounded_to_float16(scale) : rounded_to_bfloat16(scale));
      }
      faults = select(holds, faults, I32(1));
    }
    return !any(faults > 0);
  }

  template <class T, class Take>
  Take dequantize(const Window& rows, int64_t begin, int64_t end, Take take) {
    const auto with = [&](auto formula) { return take_rows<T>(rows, begin, end, formula, take); };
    if (coding_.rounding == DType::kFloat32) {
      return with([](F32 v, F32 /*offset*/, F32 scale) { return v * scale; });
    }
    const bool to_float16 = coding_.rounding == DType::kFloat16;
    if constexpr (std::is_same_v<T, std::int8_t>) {
      if (may_split()) {
        return with([shift = F32(to_float16 ? 0x1p13f : 0x1p16f)](F32 v, F32 offset, F32 scale) {
          return rounded_by_splitting((v + offset) * scale, shift);
        });
      }
    } else if (to_float16 && !coding_.offset) {
      return with([](F32 v, F32 /*offset*/, F32 scale) { return rounded_to_float16(v * scale); });
    }
    if (!to_float16) {
      return with(
          [](F32 v, F32 offset, F32 scale) { return rounded_to_bfloat16((v + offset) * scale); });
    }
    return with([](F32 v, F32 offset, F32 scale) {
      return rounded_to_float16(rounded_to_float16(v + offset) * scale);
    });
  }

  template <class T, class Formula, class Take>
  Take take_rows(Window rows, int64_t begin, int64_t end, Formula formula, Take take) {
    const F32 unit = unit_of(coding_.format);
    ThroughWindow ahead = ahead_;  // in registers
    for (int64_t k = begin; k < end; ++k) {
      const T* row = reinterpret_cast<const T*>(rows.data + k * rows.row_stride);
      ahead();
      for (int64_t i = 0; i < kBlockWidth; i += kLanes) {
        F32 v;
        if constexpr (std::is_same_v<T, Float16>) {
          v = load(row + i, Full()) * unit;
        } else {
          v = to_float(load(row + i, Full()));
        }
        take(k, i, formula(v, load(offsets_ + i, Full()), load(scales_ + i, Full())));
      }
    }
    ahead_ = ahead;
    return take;
  }

  static_assert(kFloatDepth <= kLongestLine);

  const Span& span_;
  const Coding& coding_;
  CodeMatrix codes_;
  Buffer& scratch_;
  ThroughWindow ahead_;
  alignas(kCacheLine) float scales_[kBlockWidth];
  alignas(kCacheLine) float offsets_[kBlockWidth];
  alignas(kCacheLine) std::uint8_t transposed_[kFloatDepth * kBlockWidth];
  alignas(kCacheLine) Float16 expanded_[kFloatDepth * kBlockWidth];
};

// Writes `depth` values of one row of a coded x, from column k on, as float32. `codes` points to
// the first of them.
inline void decode_row(const std::uint8_t* codes, const Coding& coding, int64_t row, int64_t k,
                       int64_t depth, float* values) {
  const auto scale_each = [&](const auto& value_at) {
    const F32 unit = unit_of(coding.format);
    for (int64_t begin = 0; begin < depth;) {
      const int64_t group = (k + begin) / coding.group_size;
      const int64_t n = std::min(depth, (group + 1) * coding.group_size - k) - begin;
      const F32 scale =
          coding.scale ? e8m0_value(static_cast<int>(*coding.scale.at(0, group, row))) : 1.0f;
      for_each_vector(n, [=](int64_t i, auto count) {
        store(values + begin + i, value_at(begin + i, count) * unit * scale, count);
      });
      begin += n;
    }
  };
  if (expands_to_float16(coding.format)) {
    Float16 halves[kFloatDepth];
    expand_floats(coding.format, {codes, 0, 1, 1, depth}, halves);
    scale_each([&](int64_t i, auto count) { return load(halves + i, count); });
  } else {
    std::int8_t bytes[kFloatDepth];
    expand_nibbles(coding.format, {codes, 0, 1, 1, depth / 2}, bytes);
    scale_each([&](int64_t i, auto count) { return to_float(load(bytes + i, count)); });
  }
}

}  // namespace gemm
FOOTHILL_END_TARGET
