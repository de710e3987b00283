// A tile of gates is activated into the cache as float32, and each result is a product of such
// tiles. So no loop depends on both the function and the dtype.
#include "cpu/float_tiles.h"
#include "ops/activation/gating.h"
#include "ops/activation/lanes.h"

FOOTHILL_BEGIN_TARGET
namespace activation {
namespace {

using ops::activation::Gating;

// `slopes` is null unless they are wanted.
FOOTHILL_LOOP void activate_tile(GateActivation which, const float* gates, int64_t n, float* values,
                                 float* slopes) {
  visit_function(which, [=](auto function) {
    for_each_vector(n, [=](int64_t i, auto count) {
      const Activated result = function(load(gates + i, count));
      store(values + i, result.value, count);
      if (slopes != nullptr) store(slopes + i, result.slope, count);
    });
  });
}

// Writes first * second * third, leaving out a factor that is null.
void write_product(std::optional<Writer>& out, int64_t begin, int64_t n, const float* first,
                   const float* second, const float* third) {
  if (!out) return;
  write_floats(*out, begin, n, [=](int64_t i, auto count) {
    F32 product = load(first + i, count);
    if (second != nullptr) product = product * load(second + i, count);
    return third != nullptr ? product * load(third + i, count) : product;
  });
}

}  // namespace

void gate_tiles(const Gating& gating, int64_t first, int64_t last) {
  FloatReader gates(gating.gates_of(*gating.x));
  std::optional<FloatReader> partners;
  std::optional<FloatReader> grads;
  std::optional<Writer> activated_out;
  std::optional<Writer> product_out;
  std::optional<Writer> gate_grads;
  std::optional<Writer> partner_grads;
  if (gating.axis) partners.emplace(gating.partners_of(*gating.x));
  if (gating.activated != nullptr) activated_out.emplace(*gating.activated);
  if (gating.product != nullptr) product_out.emplace(*gating.product);
  if (gating.grad != nullptr) {
    grads.emplace(*gating.grad);
    gate_grads.emplace(gating.gates_of(*gating.dx));
    if (partners) partner_grads.emplace(gating.partners_of(*gating.dx));
  }

  const TileGrid tiles = tiles_of(gating);
  Buffer buffer;
  for (int64_t index = first; index < last; ++index) {
    const TileRegion region = tiles[index];
    const int64_t begin = region.begin(tiles.width);
    const int64_t n = region.size();
    float* const values = buffer.get<float>(2 * n);
    float* const slopes = grads ? values + n : nullptr;
    activate_tile(gating.function, gates.read(begin, n), n, values, slopes);
    const float* b = partners ? partners->read(begin, n) : nullptr;
    const float* grad = grads ? grads->read(begin, n) : nullptr;
    write_product(activated_out, begin, n, values, nullptr, nullptr);
    write_product(product_out, begin, n, values, b, nullptr);
    write_product(gate_grads, begin, n, slopes, b, grad);
    write_product(partner_grads, begin, n, values, nullptr, grad);
  }
}

}  // namespace activation
FOOTHILL_END_TARGET
