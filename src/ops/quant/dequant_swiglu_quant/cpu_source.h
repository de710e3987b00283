// The operands of the activation, from x and the parameters that dequantize it.
#pragma once

#include <optional>

#include "cpu/copy.h"
#include "cpu/row_batch.h"
#include "ops/quant/dequant_swiglu_quant/lanes.h"

FOOTHILL_BEGIN_TARGET
namespace dequant_swiglu_quant {

using namespace ops::dequant_swiglu_quant;

// An operand that is already float. `next` is the same part of x in a later row or tile, which
// `fetch` prefetches.
template <class T>
struct Floats {
  const T* values;
  const void* next;

  FOOTHILL_LANE F32 at(int64_t i, auto count) const { return load(values + i, count); }
  FOOTHILL_LANE void fetch(int64_t i) const { prefetch_for_later(next, i * sizeof(T)); }
};

// An int32 operand, which is dequantized as it is loaded.
struct Accumulators {
  const int32_t* values;
  const void* next;
  const float* weight_scale;
  float activation_scale;

  FOOTHILL_LANE F32 at(int64_t i, auto count) const {
    return dequantize(load(values + i, count), load(weight_scale + i, count), activation_scale);
  }
  FOOTHILL_LANE void fetch(int64_t i) const { prefetch_for_later(next, i * sizeof(int32_t)); }
};

// Reads operands from x for one thread. Its tile regions are those of x.
class Source {
 public:
  Source(const Plan& plan, const Call& call)
      : pairing_(plan.problem.pairing),
        width_(pairing_.width),
        ahead_(plan.tile < pairing_.y_width
                   ? 2 * plan.tile
                   : width_ * ceil_div(kPrefetchDistance, width_) * (pairing_.block == 1 ? 2 : 1)),
        x_(call.input(kX)),
        weight_scale_(reader_of(call.input_if_any(kWeightScale))),
        activation_scale_(reader_of(call.input_if_any(kActivationScale))),
        bias_(reader_of(call.input_if_any(kBias))) {}

  DType dtype() const { return x_.dtype(); }
  // Returns what lies beyond the last accumulators' `next`, to be fetched while they are encoded.
  const void* further_on() const { return further_on_; }
  bool scattered() const { return !x_.dense(0, 2); }
  bool biased() const { return dtype() == DType::kInt32 && bias_; }

  template <class T>
  Floats<T> floats(const TileRegion& region) {
    const int64_t begin = region.begin(width_);
    return {x_.read<T>(begin, region.size()), x_.address(begin + ahead_)};
  }

  // Returns a region of int32 x, undecoded. Its activation scale is that of the region's first row.
  Accumulators accumulators(const TileRegion& region, int64_t group) {
    const int64_t begin = region.begin(width_);
    further_on_ = x_.address(begin + 2 * ahead_);
    return {x_.read<int32_t>(begin, region.size()), x_.address(begin + ahead_),
            parameter<float>(*weight_scale_, region, group),
            activation_scale_ ? activation_scale_->at<float>(region.row) : 1.0f};
  }

  // Dequantizes a region of any x, with any bias, to float32 in a buffer.
  Floats<float> decode(const TileRegion& region, int64_t group) {
    const int64_t n = region.size();
    auto* d = buffer_.get<float>(n + 2 * kLanes);  // with room to be deinterleaved
    if (dtype() != DType::kInt32) {
      return visit_float(dtype(), [&]<class T>(T) {
        const Floats<T> x = floats<T>(region);
        for_each_vector(n, [=](int64_t i, auto count) { store(d + i, x.at(i, count), count); });
        return Floats<float>{d, x.next};
      });
    }
    const Accumulators x = accumulators(region, group);
    const float* of_rows = activation_scales(region);
    // d = after(dequantize(before(x))).
    const auto fill = [&](auto before, auto after) {
      RowBatch(region.columns).for_each(region.rows, [=](int64_t i, auto count, auto of_row) {
        const I32 sum = before(load(x.values + i, count), i, count);
        const F32 scaled = dequantize(sum, load(x.weight_scale + i, count), of_row(of_rows));
        store(d + i, after(scaled, i, count), count);
      });
    };
    const auto same = [](auto v, int64_t, auto) { return v; };
    const void* bias = bias_ ? parameter<void>(*bias_, region, group) : nullptr;
    if (!bias_) {
      fill(same, same);
    } else if (bias_->dtype() == DType::kInt32) {
      const auto* b = static_cast<const int32_t*>(bias);
      fill([=](I32 v, int64_t i, auto count) { return wrapping_add(v, load(b + i, count)); }, same);
    } else {
      visit_floats(bias, bias_->dtype(), [&](const auto* b) {
        fill(same, [=](F32 v, int64_t i, auto count) { return v + load(b + i, count); });
      });
    }
    return {d, x.next};
  }

  // Decodes a region that holds both operands, as neighbours, as the halves of whole rows or as
  // pairs of blocks. Returns the gates and the partners, each dense.
  std::array<Floats<float>, 2> decode_apart(const TileRegion& region, int64_t group) {
    const Floats<float> both = decode(region, group);
    const int64_t n = region.size() / 2;
    float* const left = apart_.get<float>(2 * n);
    float* const right = left + n;
    const int64_t half = pairing_.y_width * std::max<int64_t>(pairing_.block, 1);
    if (pairing_.interleaved || half == 1) {
      for_each_vector(n, [=](int64_t i, auto count) {
        const auto [even, odd] = deinterleave(both.values + 2 * i);
        store(left + i, even, count);
        store(right + i, odd, count);
      });
    } else {
      cpu::split_halves(both.values, n / half, half, sizeof(float), left);
    }
    const auto* next = static_cast<const std::byte*>(both.next);
    const Floats<float> first{left, next};
    const Floats<float> second{right, next + n * x_.item_size()};
    return pairing_.gate_first ? std::array{first, second} : std::array{second, first};
  }

 private:
  template <class T>
  const T* parameter(Reader& reader, const TileRegion& region, int64_t group) const {
    return reader.read<T>(group * width_ + region.column, region.columns, region.rows);
  }

  const float* activation_scales(const TileRegion& region) {
    float* const of_rows = RowBatch::per_row(of_rows_, region.rows);
    if (activation_scale_) {
      activation_scale_->gather(region.row, region.rows, of_rows);
    } else {
      std::fill_n(of_rows, region.rows, 1.0f);
    }
    return of_rows;
  }

  const Pairing& pairing_;
  int64_t width_;
  int64_t ahead_;
  const void* further_on_ = nullptr;
  Reader x_;
  std::optional<Reader> weight_scale_;
  std::optional<Reader> activation_scale_;
  std::optional<Reader> bias_;
  Buffer buffer_;
  Buffer apart_;
  Buffer of_rows_;
};

}  // namespace dequant_swiglu_quant
FOOTHILL_END_TARGET
