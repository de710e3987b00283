#include "samples.h"

#include <bit>
#include <cstring>
#include <random>

#include "core/views.h"
#include "ops/registry.h"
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

void add_dynamic_quant(std::vector<Sample>& all) {
  const auto add = [&](const std::string& name, const Tensor& x,
                       const DynamicQuantOptions& options) {
    all.push_back({name, call_of(x, options)});
  };
  using enum Granularity;
  for (const DType half : {kFloat16, kBFloat16}) {
    for (const DType dtype : {kInt8, kInt4, kFloat8E4M3FN, kFloat8E5M2, kHiFloat8}) {
      for (const Granularity mode : {kPerToken, kPerTensor, kPerChannel}) {
        for (const bool symmetric : {true, false}) {
          const std::string name = concat(half, " ", dtype, " ", static_cast<int>(mode), symmetric);
          DynamicQuantOptions o{.dst_type = dtype, .is_symmetrical = symmetric, .quant_mode = mode};
          add(name, moderate(half, {2, 5, 150}), o);
          o.smooth_scales = wild(half, {mode == kPerChannel ? 9 : 6});
          add(name + " wild", wild(half, {9, 6}), o);
        }
      }
    }
  }
  for (const Granularity mode : {kPerToken, kPerTensor, kPerChannel}) {
    for (const Shape& shape : {Shape{3, 50003}, Shape{2500, 45}}) {
      add(text(static_cast<int>(mode)), moderate(kBFloat16, shape), {.quant_mode = mode});
    }
  }
  for (const int64_t width :
       {1, 2, 3, 4, 7, 8, 12, 16, 17, 384, 385}) {  // around a vector, a bundle
    add("short", moderate(kFloat16, {2100 / width + 3, width}), {.is_symmetrical = width % 2 == 0});
  }
  add("small matrices", moderate(kFloat16, {30, 40, 3, 8}),
      {.dst_type = kInt32, .quant_mode = kPerChannel});
  for (const int sign : {0, 0x8000}) {
    const Tensor x = moderate(kFloat16, {3, 900});
    for (auto& bits : std::span(x.data<std::uint16_t>(), x.size())) bits = (bits & 0x7FFF) | sign;
    add("of one sign", x, {.is_symmetrical = false});
  }
  add("experts", moderate(kFloat16, {7, 72}),
      {.smooth_scales = moderate(kFloat16, {3, 72}),
       .group_index = tensor_of<std::int32_t>(kInt32, {3}, {2, 2, 7}),
       .dst_type = kInt32});
}

void add_dequant_swiglu_quant(std::vector<Sample>& all) {
  const auto add = [&](const std::string& name, const Tensor& x,
                       const DequantSwigluQuantOptions& options) {
    all.push_back({name, call_of(x, options)});
  };
  int turn = 0;
  for (const DType dtype :
       {kInt8, kHiFloat8, kFloat8E5M2, kFloat8E4M3FN, kFloat4E2M1, kFloat4E1M2}) {
    for (const QuantMode quant_mode : {QuantMode::kStatic, QuantMode::kDynamic}) {
      for (std::int64_t mode = 0; mode < 4; ++mode, ++turn) {
        const int rounding = bits_of(dtype) == 4 ? turn % 5 : static_cast<int>(dtype == kHiFloat8);
        DequantSwigluQuantOptions o{.quant_scale = moderate(kFloat32, {302}),
                                    .quant_offset = moderate(kFloat32, {302}, 0),
                                    .quant_mode = quant_mode,
                                    .dst_type = dtype,
                                    .round_mode = static_cast<RoundMode>(rounding),
                                    .swiglu_mode = mode};
        add(concat(turn, " half"), moderate(turn % 3 == 0 ? kFloat16 : kBFloat16, {3, 604}, 4), o);
        add(concat(turn, " wild"), wild(kBFloat16, {3, 604}), o);
        o.weight_scale = moderate(kFloat32, {604}, -8);
        o.activation_scale = moderate(kFloat32, {3});
        if (turn % 5 < 4) {
          o.bias = moderate(std::array{kInt32, kFloat32, kFloat16, kBFloat16}[turn % 5], {604});
        }
        add(concat(turn, " int32"), moderate(kInt32, {3, 604}, 12), o);
      }
    }
  }
  constexpr QuantMode kDynamic = QuantMode::kDynamic;
  add("long", moderate(kFloat16, {2, 70002}), {.quant_mode = kDynamic});
  for (const int64_t width : {2, 6, 16, 34}) {
    add("short", moderate(kInt32, {1100, width}, 12),
        {.weight_scale = moderate(kFloat32, {width}, -8),
         .activation_scale = moderate(kFloat32, {1100}),
         .quant_scale = moderate(kFloat32, {width / 2}),
         .quant_mode = kDynamic});
  }
  add("blocks", moderate(kFloat16, {200, 6, 4}), {.quant_mode = kDynamic, .activate_dim = 1});
  add("inner", moderate(kFloat16, {2, 6, 3, 21}), {.quant_mode = kDynamic, .activate_dim = 1});
  add("groups", moderate(kInt32, {300, 256}, 12),
      {.weight_scale = moderate(kFloat32, {3, 256}, -8),
       .group_index = tensor_of<std::int64_t>(kInt64, {3, 2}, {2, 100, 0, 0, 1, 150}),
       .quant_mode = kDynamic});
}

void add_quant_matmul(std::vector<Sample>& all) {
  for (const std::int64_t rows : {1, 15, 70}) {
    const Tensor x = wild(kInt8, {rows, 301});
    for (const DType dtype : {kInt32, kBFloat16, kFloat16, kInt8}) {
      QuantMatmulOptions o{.scale = moderate(kFloat32, {150}, -8),
                           .bias = moderate(dtype == kFloat16 ? kFloat16 : kInt32, {150}, 10),
                           .output_dtype = dtype};
      if (dtype == kInt8) o.offset = moderate(kFloat32, {1});
      if (bits_of(dtype) == 16) o.pertoken_scale = moderate(kFloat32, {rows});
      add_products(all, x, {301, 150}, o);
    }
  }
}

void add_the_rest(std::vector<Sample>& all) {
  for (const DType dtype : {kFloat32, kFloat16, kBFloat16}) {
    const std::vector x = {wild(dtype, {70001}), moderate(dtype, {0}), moderate(dtype, {70001})};
    all.push_back({text(dtype), call_of(x, ForeachOptions{})});
    if (dtype == kFloat32) continue;
    const Tensor q = wild(dtype, {2, 150, 3, 128});
    const Tensor k = wild(dtype, {1, 7, 2, 37});
    all.push_back({text(dtype), call_of(q, k, q, {.align_len = 64})});
    const Tensor few = wild(dtype, {90, 3, 2, 5});
    all.push_back({"short heads", call_of(few, wild(dtype, {1, 600, 3, 4}), k, {.align_len = 3})});
  }
  for (const Shape& shape : {Shape{3, 5, 7001}, Shape{9001, 5, 3}}) {
    const Tensor x = moderate(kInt32, shape, 24);
    const Tensor words = wild(kUInt64, {5});
    const AscendDequantS16Options o{.x1 = wild(kInt16, {5}), .relu_flag = shape[0] == 3};
    all.push_back({"per channel", call_of(x, words, o)});
  }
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

void Sample::apply_weight(Call& made, const Context& context) const {
  if (!weight) return;
  for (Tensor& tensor : made.inputs[1]) tensor = weight(tensor, context);
}

std::vector<Tensor> Sample::run(const Context& context) const {
  Call made = call;
  apply_weight(made, context);
  made.set_context(context);
  prepare(made);
  allocate_outputs(made);
  foothill::run(made);
  return results_of(made);
}

std::vector<Tensor> results_of(const Call& call) {
  std::vector<Tensor> results;
  for (const Operand& output : call.outputs) std::ranges::copy(output, std::back_inserter(results));
  return results;
}

std::ostream& operator<<(std::ostream& stream, const Sample& sample) {
  return stream << concat(sample.call.op.name, " of ", sample.call.shape(0), ", ", sample.name);
}

void add_products(std::vector<Sample>& all, const Tensor& x, const Shape& w,
                  const QuantMatmulOptions& options) {
  const std::string name = concat("by ", w, " to ", options.output_dtype);
  const Call call = call_of(x, wild(kInt8, w), options);
  all.push_back({name, call});
  if (w.rank() <= 3) all.push_back({name + ", packed", call, pack_weight});
  all.push_back({name + ", transposed",
                 call_of(x, wild(kInt8, w.with(-2, w[-1]).with(-1, w[-2])), options),
                 [](const Tensor& lines, const Context&) { return transposed(lines); }});
}

std::vector<Sample> samples() {
  std::vector<Sample> all = expert_samples();
  for (const Sample& sample : node_samples()) all.push_back(sample);
  add_dynamic_quant(all);
  add_dequant_swiglu_quant(all);
  add_quant_matmul(all);
  add_the_rest(all);
  return all;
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
