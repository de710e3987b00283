// A row is normalized into the cache, and from there scaled and encoded once for each result.
#include "cpu/float_tiles.h"
#include "ops/norm/add_rms_norm_quant/plan.h"
#include "ops/norm/cpu_normalizer.h"

FOOTHILL_BEGIN_TARGET
namespace add_rms_norm_quant {
namespace {

using namespace ops::add_rms_norm_quant;

// Makes one of the quantized results, for one thread.
class TargetWriter {
 public:
  TargetWriter(const Call& call, const Target& target)
      : scale_(call.input(target.scale)),
        offset_(float_reader_of(call.input_if_any(target.offset))),
        quantizer_(call.output(target.y), {call.attr<DType>(kDstType)}),
        divides_(call.attr<bool>(kDivMode)) {}

  // Writes the codes of n normalized values, which start at `begin` in y and at `column` in a row.
  void write(int64_t begin, int64_t column, int64_t n, const float* v) {
    const float* scale = scale_.read(column, n);
    const Columns offset{offset_ ? offset_->read(column, n) : nullptr, kNoOffset};
    auto* t = scaled_.get<float>(n);
    for_each_vector(n, [=, divides = divides_](int64_t i, auto count) {
      const F32 scaled =
          affine(load(v + i, count), load(scale + i, count), offset.at(i, count), divides);
      store(t + i, sanitize(scaled), count);
    });
    quantizer_.multiply(begin, {t, DType::kFloat32, n}, 1.0f);
  }

 private:
  FloatReader scale_;
  std::optional<FloatReader> offset_;
  Quantizer quantizer_;
  Buffer scaled_;
  bool divides_;
};

void quantize_rows(const Call& call, const norm::Rms& rms, int64_t first, int64_t last) {
  std::array<std::optional<TargetWriter>, kTargets.size()> writers;
  for (std::size_t i = 0; i < kTargets.size(); ++i) {
    if (call.has(kTargets[i].scale)) writers[i].emplace(call, kTargets[i]);
  }
  Buffer buffer;
  auto* v = buffer.get<float>(std::min(rms.width, kSumChunk));
  norm::Normalizer<float> normalizer(rms);
  for (int64_t row = first; row < last; ++row) {
    normalizer.measure(row);
    for_each_tile(0, rms.width, kSumChunk, [&](int64_t column, int64_t n) {
      normalizer.normalize(column, n, [=](auto y) { store_each(v, n, y); });
      for (std::optional<TargetWriter>& writer : writers) {
        if (writer) writer->write(row * rms.width + column, column, n, v);
      }
    });
  }
}

}  // namespace

void run(const Call& call) {
  const norm::Rms rms = rms_of(call);
  if (rms.width == 0) return;
  parallel_for(*call.executor, split_rows(rms, *call.executor),
               [&](int64_t first, int64_t last) { quantize_rows(call, rms, first, last); });
}

}  // namespace add_rms_norm_quant
FOOTHILL_END_TARGET
