// The gradients of the tables. One thread makes each of their rows, so no sum depends on how many
// threads there are.
#include "cpu/float_tiles.h"
#include "ops/rotary/cpu_columns.h"
#include "ops/rotary/rotary_mul_backward/plan.h"

FOOTHILL_BEGIN_TARGET
namespace rotary_mul_backward {
namespace {

using namespace ops::rotary_mul_backward;

void sum_rows(const Call& call, const TableSums& sums, int64_t first, int64_t last) {
  const int64_t head_size = call.shape(kX)[-1];
  const int64_t width = 2 * sums.pairs;
  FloatReader grads(sums.by_table_row(call.input(kGrad)));
  FloatReader values(sums.by_table_row(call.input(kX)));
  Writer cos_out(call.output(kDcos));
  Writer sin_out(call.output(kDsin));
  Buffer buffer;
  float* const dcos = buffer.get<float>(2 * width);
  float* const dsin = dcos + width;
  const auto write = [&](Writer& out, int64_t row, const float* sum) {
    write_floats(out, row * width, width,
                 [=](int64_t i, auto count) { return load(sum + i, count); });
  };
  for (int64_t row = first; row < last; ++row) {
    std::fill_n(dcos, 2 * width, 0.0f);
    for (int64_t head = row * sums.heads; head < (row + 1) * sums.heads; ++head) {
      const float* grad = grads.read(head * head_size, width);
      const float* x = values.read(head * head_size, width);
      rotary::visit_pairing(sums.mode, sums.pairs, [&](auto pairing) {
        for_each_vector(sums.pairs, [=](int64_t i, auto count) {
          const rotary::Pair g = pairing.get(grad, i, count);
          const rotary::Pair v = pairing.get(x, i, count);
          pairing.put(dcos, i, plus_cos_gradient(pairing.get(dcos, i, count), g, v), count);
          pairing.put(dsin, i, plus_sin_gradient(pairing.get(dsin, i, count), g, v), count);
        });
      });
    }
    write(cos_out, row, dcos);
    write(sin_out, row, dsin);
  }
}

}  // namespace

void sum_tables(const Call& call) {
  const TableSums sums(call);
  parallel_for(*call.executor, sums.split(*call.executor),
               [&](int64_t first, int64_t last) { sum_rows(call, sums, first, last); });
}

}  // namespace rotary_mul_backward
FOOTHILL_END_TARGET
