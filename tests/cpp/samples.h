// Seeded calls that between them reach every kernel, format and traversal. The data is made by
// integer arithmetic alone, so it is the same on every machine.
#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "api/calls.h"

namespace foothill::testing {

// Any bits at all.
Tensor wild(DType dtype, const Shape& shape);

// Floats of either sign from 2^(top - 6) to 2^top, or integers below 2^top in magnitude.
Tensor moderate(DType dtype, const Shape& shape, int top = 3);

// The choices take turns, so that those of lists with coprime lengths meet in every combination.
// GCC 12 for AArch64 miscompiles a list of int-sized enumerators that `using enum` brought in.
template <class T>
T pick(int turn, std::initializer_list<T> choices) {
  return choices.begin()[turn % choices.size()];
}

struct Sample {
  std::string name;
  Call call;
  // What becomes of a product's second input, once it is on its device.
  std::function<Tensor(const Tensor&, const Context&)> weight{};

  void apply_weight(Call& made, const Context& context) const;

  // The results on the CPU.
  std::vector<Tensor> run(const Context& context = {}) const;
};

std::ostream& operator<<(std::ostream& stream, const Sample& sample);

std::vector<Tensor> results_of(const Call& call);

std::vector<Sample> samples();

// Some of the above.
std::vector<Sample> expert_samples();
std::vector<Sample> node_samples();

// Adds a product with w as it is, dense along K, and packed.
void add_products(std::vector<Sample>& all, const Tensor& x, const Shape& w,
                  const QuantMatmulOptions& options);

// FNV-1a over the bytes of contiguous tensors, with all NaN alike.
std::uint64_t digest(const std::vector<Tensor>& tensors);

}  // namespace foothill::testing
