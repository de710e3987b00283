// Seeded tensors, and calls that are made of them. The data comes from integer arithmetic alone, so
// it is the same on every machine.
#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "api/calls.h"

namespace foothill::testing {

inline constexpr std::array kFloatDTypes{DType::kFloat32, DType::kFloat16, DType::kBFloat16};

// Returns any bits at all.
Tensor wild(DType dtype, const Shape& shape);

// Returns floats of either sign from 2^(top - 6) to 2^top, or integers below 2^top in magnitude.
Tensor moderate(DType dtype, const Shape& shape, int top = 3);

// Returns every value of a 16-bit type.
Tensor all_values(DType dtype, const Shape& shape);

// Returns 16-bit values of which each row's largest stands alone and somewhere else, so that a
// reduction that misses any thread is wrong.
Tensor peaked(DType dtype, const Shape& shape);

// Returns int32 from -1 to limit - 1.
Tensor ids_below(int limit, const Shape& shape);

// Returns uneven counts, some of them zero, that come to at most twice their number.
std::vector<int64_t> counts_of(int64_t groups);

// Returns uint64 scales with a small multiplier, any value in `free_bits`, and `set_bits` set.
Tensor uint64_scales(const Shape& shape, std::uint64_t free_bits, std::uint64_t set_bits);

// Returns shapes whose rows end on either side of a vector, of the partial sums and of a chunk.
std::vector<Shape> norm_shapes();

// The choices take turns, so that those of lists with coprime lengths meet in every combination.
// GCC 12 for AArch64 miscompiles a list of int-sized enumerators that `using enum` brought in.
template <class T>
T pick(int turn, std::initializer_list<T> choices) {
  return choices.begin()[turn % choices.size()];
}

// One case of an operator with parameters per channel, whose choices vary with `turn`.
struct ChannelCase {
  Shape shape;
  int turn;
  std::string name = concat("turn ", turn);
  bool flag = turn % 2 == 0;
  DType real = turn / 2 % 2 == 0 ? DType::kFloat32 : DType::kFloat16;
  Shape channels{turn % 3 == 0 ? 1 : shape[1]};
};

std::vector<ChannelCase> channel_cases();

struct Sample {
  std::string name;
  Call call;
  // What becomes of a product's second input, once it is on its device.
  std::function<Tensor(const Tensor&, const Context&)> weight{};

  void apply_weight(Call& made, const Context& context) const;

  // Returns the results on the CPU. An input that is written in place is copied first.
  std::vector<Tensor> run(const Context& context = {}) const;
};

using Samples = std::vector<Sample>;

std::ostream& operator<<(std::ostream& stream, const Sample& sample);

// Lists the outputs, and then the inputs that are written in place.
std::vector<Tensor> results_of(const Call& call);

// Returns FNV-1a over the bytes of contiguous tensors, with all NaN alike.
std::uint64_t digest(const std::vector<Tensor>& tensors);

}  // namespace foothill::testing
