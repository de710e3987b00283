// A row is normalized into the cache, once for each pair, and handed to the row quantizer.
#include "cpu/row_quantizer.h"
#include "ops/norm/add_rms_norm_dynamic_quant/plan.h"
#include "ops/norm/cpu_normalizer.h"

FOOTHILL_BEGIN_TARGET
namespace add_rms_norm_dynamic_quant {
namespace {

using namespace ops::add_rms_norm_dynamic_quant;

// Makes one pair of outputs from the rows that a Normalizer has measured.
class PairWriter {
 public:
  PairWriter(const Call& call, const Pair& pair)
      : smoothing_(float_reader_of(call.input_if_any(pair.smoothing))),
        quantizer_(scale_rule_of(call), ScaleMethod::kDivide, call.output(pair.y),
                   call.output(pair.scale), nullptr, call.shape(kX1)[-1]) {}

  void write(int64_t row, norm::Normalizer<float>& normalizer) {
    const auto tile_of = [&](int64_t column, int64_t n) {
      const float* factors = smoothing_ ? smoothing_->read(column, n) : nullptr;
      auto* v = buffer_.get<float>(n);
      normalizer.normalize(column, n, [=](auto y) {
        store_each(v, n, [=](int64_t i, auto count) {
          return factors != nullptr ? smoothed(y(i, count), load(factors + i, count)) : y(i, count);
        });
      });
      return Tile{v, DType::kFloat32, n};
    };
    quantizer_.quantize_row(row, kSumChunk, tile_of,
                            [](const Tile& tile) { return bounds_of(tile, /*symmetric=*/true); });
  }

 private:
  std::optional<FloatReader> smoothing_;
  RowQuantizer quantizer_;
  Buffer buffer_;
};

void quantize_rows(const Call& call, const norm::Rms& rms, int64_t first, int64_t last) {
  norm::Normalizer<float> normalizer(rms);
  std::array<std::optional<PairWriter>, kPairs.size()> writers;
  for (std::size_t i = 0; i < kPairs.size(); ++i) {
    if (kPairs[i].is_made(call)) writers[i].emplace(call, kPairs[i]);
  }
  for (int64_t row = first; row < last; ++row) {
    normalizer.measure(row);
    for (std::optional<PairWriter>& writer : writers) {
      if (writer) writer->write(row, normalizer);
    }
  }
}

}  // namespace

void run(const Call& call) {
  const norm::Rms rms = rms_of(call);
  parallel_for(*call.executor, split_rows(rms, *call.executor),
               [&](int64_t first, int64_t last) { quantize_rows(call, rms, first, last); });
}

}  // namespace add_rms_norm_dynamic_quant
FOOTHILL_END_TARGET
