#include "samples.h"

#include <bit>
#include <cstring>
#include <numeric>
#include <random>

#include "support.h"

namespace foothill::testing {
namespace {

struct FloatFormat {
  int mantissa;
  int bias;
};

std::optional<FloatFormat> float_format(DType dtype) {
  if (dtype == kFloat32) return FloatFormat{23, 127};
  if (dtype == kBFloat16) return FloatFormat{7, 127};
  if (dtype == kFloat16) return FloatFormat{10, 15};
  return std::nullopt;
}

// The bits depend on the arguments alone, and not on the order in which calls are evaluated.
template <class Convert>
Tensor random_tensor(DType dtype, const Shape& shape, int seed, const Convert& convert) {
  Tensor tensor = Tensor::empty(dtype, shape);
  std::mt19937_64 random((tensor.size() * 64 + static_cast<int>(dtype)) * 64 + seed);
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    const std::uint64_t bits = convert(random());
    std::memcpy(tensor.data<char>() + i * tensor.item_size(), &bits, tensor.item_size());
  }
  return tensor;
}

}  // namespace

Tensor wild(DType dtype, const Shape& shape) {
  return random_tensor(dtype, shape, 0, [](std::uint64_t bits) { return bits; });
}

Tensor moderate(DType dtype, const Shape& shape, int top) {
  return random_tensor(dtype, shape, top, [&](std::uint64_t bits) -> std::uint64_t {
    const auto format = float_format(dtype);
    if (!format) return static_cast<std::int64_t>(bits) >> (63 - top);
    const std::uint64_t exponent = format->bias + top - 1 - (bits >> 32) % 6;
    return (bits >> 63 << (bits_of(dtype) - 1)) | (exponent << format->mantissa) |
           (bits & ((1 << format->mantissa) - 1));
  });
}

Tensor all_values(DType dtype, const Shape& shape) {
  std::vector<std::uint16_t> bits(1 << 16);
  std::iota(bits.begin(), bits.end(), 0);
  return tensor_of(dtype, shape, bits);
}

Tensor peaked(DType dtype, const Shape& shape) {
  Tensor x = moderate(dtype, shape, 1);
  const Tensor peaks = moderate(dtype, {shape.without(-1).size()}, 8);
  for (int64_t row = 0; row < peaks.size() && shape[-1] > 0; ++row) {
    const int64_t column = shape[-1] - 1 - row * 7919 % shape[-1];
    x.data<std::uint16_t>()[row * shape[-1] + column] = peaks.data<std::uint16_t>()[row];
  }
  return x;
}

Tensor ids_below(int limit, const Shape& shape) {
  Tensor ids = wild(kInt32, shape);
  for (int32_t& id : std::span(ids.data<int32_t>(), ids.size())) {
    id = static_cast<int32_t>(static_cast<std::uint32_t>(id) % (limit + 1)) - 1;
  }
  return ids;
}

std::vector<int64_t> counts_of(int64_t groups) {
  std::vector<int64_t> counts(groups);
  for (int i = 0; i < groups; ++i) counts[i] = pick(i, {2, 0, 1, 4, 0, 0, 3});
  return counts;
}

Tensor uint64_scales(const Shape& shape, std::uint64_t free_bits, std::uint64_t set_bits) {
  Tensor all = wild(kUInt64, shape);
  const Tensor multipliers = moderate(kFloat32, shape, -4);
  for (int64_t i = 0; i < all.size(); ++i) {
    std::uint64_t& scale = all.data<std::uint64_t>()[i];
    scale = (scale & free_bits) | set_bits | multipliers.data<std::uint32_t>()[i];
  }
  return all;
}

std::vector<Shape> norm_shapes() {
  return {{1, 1},     {5, 7},     {3, 64},     {2, 3, 264}, {9, 1001},
          {40, 2048}, {2, 65544}, {1, 131075}, {0, 8}};
}

std::vector<ChannelCase> channel_cases() {
  std::vector<ChannelCase> cases;
  for (const Shape& shape : {Shape{3, 37}, Shape{2, 5, 7}, Shape{2, 3, 200}, Shape{0, 3}}) {
    for (int i = 0; i < 4; ++i) cases.push_back({shape, static_cast<int>(cases.size())});
  }
  return cases;
}

void Sample::apply_weight(Call& made, const Context& context) const {
  if (!weight) return;
  for (Tensor& tensor : made.inputs[1]) tensor = weight(tensor, context);
}

std::vector<Tensor> Sample::run(const Context& context) const {
  Call made = call;
  for (std::size_t i = 0; i < made.inputs.size(); ++i) {
    if (!made.op.inputs[i].mutated) continue;
    for (Tensor& tensor : made.inputs[i]) {
      const Tensor shared = std::exchange(tensor, Tensor::empty(tensor.dtype(), tensor.shape()));
      std::copy_n(shared.data<char>(), shared.size() * shared.item_size(), tensor.data<char>());
    }
  }
  apply_weight(made, context);
  made.set_context(context);
  prepare(made);
  allocate_outputs(made);
  foothill::run(made);
  return results_of(made);
}

std::vector<Tensor> results_of(const Call& call) {
  std::vector<Tensor> results;
  for (const Operand* result : written_operands(call))
    std::ranges::copy(*result, std::back_inserter(results));
  return results;
}

std::ostream& operator<<(std::ostream& stream, const Sample& sample) {
  return stream << concat(sample.call.op.name, " of ", sample.call.shape(0), ", ", sample.name);
}

std::uint64_t digest(const std::vector<Tensor>& tensors) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const Tensor& tensor : tensors) {
    const auto format = float_format(tensor.dtype());
    const std::uint64_t magnitude = (std::uint64_t{1} << (bits_of(tensor.dtype()) - 1)) - 1;
    for (std::int64_t i = 0; i < tensor.size(); ++i) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, tensor.data<char>() + i * tensor.item_size(), tensor.item_size());
      if (format && (bits & magnitude) > magnitude >> format->mantissa << format->mantissa) {
        bits = magnitude;
      }
      hash = (hash ^ bits) * 0x100000001B3;
    }
  }
  return hash;
}

}  // namespace foothill::testing
