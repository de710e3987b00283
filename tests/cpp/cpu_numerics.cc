// Compiled once per instruction set, so that numerics_test.cc can reach the lane functions that no
// operator uses yet.
#include "cpu/vectors.h"
#include "numerics/decoders.h"
#include "numerics/exp.h"

FOOTHILL_BEGIN_TARGET
namespace probe {

void decode(DType dtype, const int32_t* codes, int64_t n, float* values) {
  visit_decoder(dtype, [=](auto decoder) {
    for_each_vector(n, [=](int64_t i, auto count) {
      store(values + i, decoder(load(codes + i, count)), count);
    });
  });
}

void exponentiate(const float* x, int64_t n, float* y) {
  for_each_vector(n, [=](int64_t i, auto count) { store(y + i, exp(load(x + i, count)), count); });
}

}  // namespace probe
FOOTHILL_END_TARGET
