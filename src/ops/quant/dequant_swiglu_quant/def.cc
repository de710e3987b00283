#include <cmath>

#include "cpu/dispatch.h"
#include "ops/chip_facts.h"
#include "ops/quant/checks.h"
#include "ops/quant/dequant_swiglu_quant/cuda_plan.h"
#include "ops/quant/dequant_swiglu_quant/plan.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(dequant_swiglu_quant, run, const ops::dequant_swiglu_quant::Plan&, const Call&)
}  // namespace foothill

namespace foothill::ops::dequant_swiglu_quant {
namespace {

using enum DType;

// Holds the sizes and modes that the checks use. Any size may be unknown.
struct Sizes {
  int64_t rows;     // T
  int64_t width;    // W
  int64_t y_width;  // N, in codes and not in bytes
  int64_t groups;   // G
  bool grouped;
  bool inner_split;  // known not to be along the last axis
  bool dynamic;
  bool dequantized;
};

void check_attributes(const Call& call) {
  const auto mode = call.attr<int64_t>(kSwigluMode);
  call.require(mode >= 0 && mode <= 3, "swiglu_mode", "must be 0, 1, 2 or 3, got ", mode);
  for (const int attr : {kClampLimit, kGluAlpha, kGluBias}) {
    call.require(std::isfinite(call.attr<float>(attr)), call.op.attrs[attr].name,
                 "must be finite in float32, got ", call.attr<double>(attr));
  }
  call.require(call.attr<float>(kClampLimit) > 0, "clamp_limit", "must be positive, got ",
               call.attr<double>(kClampLimit));

  const auto dtype = call.attr<DType>(kDstType);
  quant::check_round_mode(call, kRoundMode, dtype);
}

// Returns the shape of x with activate_dim halved.
Shape activated_shape(Call& call) {
  const Shape& x = call.shape(kX);
  const int axis = call.axis_attr(kActivateDim, x);
  call.require(x[-1] != 0, "x", "must have at least one column, got shape ", x);
  call.require(divisible(x[axis], 2), "x", "must be even along axis ", axis, ", got shape ", x);
  return x.with(axis, call.divided(x[axis], 2));
}

void require_size(const Call& call, int input, int64_t size, std::string_view what) {
  if (!call.has(input)) return;
  call.require(agree(call.input(input).size(), size), call.name(input), "must have ", size,
               " elements, ", what, ", got shape ", call.shape(input));
}

// Requires an input to hold one value per column, for each group if there are groups.
void require_columns(const Call& call, int input, const Sizes& sizes, int64_t columns) {
  if (!sizes.grouped) {
    require_size(call, input, columns, "one per column");
  } else if (agree(sizes.groups, 1)) {
    call.require_shape(input, {{sizes.groups, columns}, {columns}});
  } else {
    call.require_shape(input, {{sizes.groups, columns}}, ", a row per group");
  }
}

void check_dequantization(const Call& call, const Sizes& sizes) {
  if (!sizes.dequantized) return;  // its parameters are accepted and not used
  call.require(call.has(kWeightScale), "weight_scale", "is required for int32 x");
  require_columns(call, kWeightScale, sizes, sizes.width);
  require_size(call, kActivationScale, sizes.rows, "one per row");
  require_columns(call, kBias, sizes, sizes.width);
}

void check_quantization(const Call& call, const Sizes& sizes) {
  if (!call.has(kQuantScale)) return;
  const int64_t g = sizes.groups;
  for (const int input : {kQuantScale, kQuantOffset}) {
    if (!call.has(input) || (input == kQuantOffset && sizes.dynamic)) return;
    if (sizes.grouped && !sizes.dynamic) {
      call.require_shape(input, {{g, sizes.y_width}, {g}, {g, 1}});
    } else if (sizes.grouped || call.input(input).size() != 1) {
      require_columns(call, input, sizes, sizes.y_width);
    }
  }
  if (const int64_t size = call.input(kQuantScale).size(); size != kUnknown) {
    require_size(call, kQuantOffset, size, "as many as the scale");
  }
}

void check_like_910b(Call& call, const Sizes& sizes) {
  const Soc soc = call.soc;
  const auto mode = call.attr<int64_t>(kSwigluMode);
  call.require(!sizes.inner_split, "activate_dim", "must be the last axis on ", soc, ", got ",
               call.attr<int64_t>(kActivateDim));
  if (!sizes.grouped) {
    call.require(mode == 0, "swiglu_mode", "must be 0 on ", soc, " without groups, got ", mode);
    call.require(sizes.dynamic || call.has(kQuantOffset) || !call.has(kQuantScale), "quant_offset",
                 "is required on ", soc, " with a static scale");
    if (sizes.y_width > 10496) {
      call.warn("x", "may be too wide for ", soc, ": y has ", sizes.y_width,
                " columns, over 10496");
    }
    return;
  }
  if (call.dtype(kX) == kFloat16)
    call.refuse_type("x", "must not be float16 on ", soc, " with groups");
  call.require(divisible(sizes.width, 64), "x", "must have a multiple of 64 columns on ", soc,
               " with groups, got shape ", call.shape(kX));
  if (sizes.dynamic) {
    call.require(!call.has(kQuantOffset), "quant_offset", "must be absent on ", soc,
                 " in dynamic mode with groups");
  } else {
    for (const int input : {kQuantScale, kQuantOffset}) {
      call.require(call.has(input), call.name(input), "is required on ", soc,
                   " in static mode with groups");
      call.require_shape(input, {{sizes.groups, sizes.y_width}, {sizes.groups}}, " on ", soc);
    }
  }
  call.require(
      call.shape(kGroupIndex).rank() != 2 || (sizes.dequantized && !call.has(kBias) && mode == 0),
      "group_index", "may be [G, 2] on ", soc, " only with int32 input, no bias and SwiGLU mode 0");
  if (sizes.width > 7232) {
    call.warn("x", "may be too wide for ", soc, " with groups: ", sizes.width,
              " columns, over 7232");
  }
}

void check_950_parameters(const Call& call, const Sizes& sizes) {
  constexpr std::string_view kHere = " on ascend950";
  const int64_t w = sizes.width;
  const int64_t n = sizes.y_width;
  for (const int input : {kWeightScale, kActivationScale, kBias}) {
    call.require(sizes.dequantized || !call.has(input), call.name(input), "must be absent", kHere,
                 " for ", call.dtype(kX), " input");
  }
  call.require(sizes.dynamic || call.has(kQuantScale), "quant_scale", "is required", kHere,
               " in static mode");
  call.require(!sizes.dynamic || !call.has(kQuantOffset), "quant_offset", "must be absent", kHere,
               " in dynamic mode");
  if (sizes.grouped) {
    call.require_shape(kWeightScale, {{sizes.groups, w}}, kHere);
    call.require_shape(kBias, {{sizes.groups, w}}, kHere);
    if (sizes.dynamic) call.require_shape(kQuantScale, {{sizes.groups, n}}, kHere);
    return;
  }
  call.require_shape(kWeightScale, {{w}, {1, w}, {w, 1}}, kHere);
  call.require_shape(kBias, {{w}, {1, w}}, kHere);
  if (sizes.dynamic) return call.require_shape(kQuantScale, {{n}, {1, n}}, kHere);
  for (const int input : {kQuantScale, kQuantOffset}) {
    call.require_shape(input, {{n}, {1, n}, Shape(), {1}, {1, 1}}, kHere);
  }
}

void check_950(Call& call, const Sizes& sizes) {
  const Shape& x = call.shape(kX);
  const auto mode = call.attr<int64_t>(kSwigluMode);
  call.require(std::ranges::count(x.dims(), 0) == 0, "x",
               "must not be empty on ascend950, got shape ", x);
  call.require(mode <= 1, "swiglu_mode", "must be 0 or 1 on ascend950, got ", mode);
  if (sizes.inner_split) {
    constexpr std::string_view kWhen = " on ascend950 when an inner axis is split";
    call.require(mode == 0, "swiglu_mode", "must be 0", kWhen, ", got ", mode);
    call.require(sizes.dynamic, "quant_mode", "must be dynamic", kWhen);
  }
  check_950_parameters(call, sizes);
  if (sizes.y_width > 5120) {
    call.warn("x", "may be too wide for ascend950: y has ", sizes.y_width, " columns, over 5120");
  }
}

void infer(Call& call) {
  check_attributes(call);
  const Shape& x = call.shape(kX);
  const Shape y = activated_shape(call);
  const auto dim = call.attr<int64_t>(kActivateDim);
  Sizes sizes{.rows = x.without(-1).size(),
              .width = x[-1],
              .y_width = y[-1],
              .groups = 1,
              .grouped = call.has(kGroupIndex),
              .inner_split = dim < -1 || (dim >= 0 && dim < x.rank() - 1),
              .dynamic = call.attr<QuantMode>(kQuantMode) == QuantMode::kDynamic,
              .dequantized = call.dtype(kX) == kInt32};
  if (sizes.grouped) {
    const Shape& table = call.shape(kGroupIndex);
    sizes.groups = table[0];
    call.require(sizes.groups != 0 && (table.rank() == 1 || agree(table[-1], 2)), "group_index",
                 "must have shape [G] or [G, 2] with G at least 1, got ", table);
    call.require(!sizes.inner_split, "group_index", "must be absent when an inner axis is split");
  }
  const Encoding encoding{call.attr<DType>(kDstType)};
  call.require(divisible(y[-1], encoding.codes_per_element()), "dst_type", encoding.dtype,
               " needs an even number of output columns, got ", y[-1]);
  check_dequantization(call, sizes);
  check_quantization(call, sizes);
  if (call.on(kLike910B)) check_like_910b(call, sizes);
  if (call.on(Soc::kAscend950)) check_950(call, sizes);

  call.yield(kY, y.with(-1, call.divided(y[-1], encoding.codes_per_element())));
  call.yield(kScale, y.without(-1));
}

void check_values(const Call& call) {
  check_counts(call, kGroupIndex, groups_of(call), call.shape(kX).without(-1).size());
}

// `floats` are the 16-bit types that the chip has. Float x takes a float32 bias, as a filler.
std::vector<DTypeRow> rows(DTypes floats, DTypes group_index, DTypes y) {
  const auto row = [&](DTypes x, DTypes bias) -> Types {
    return {.x = x,
            .weight_scale = kFloat32,
            .activation_scale = kFloat32,
            .bias = bias,
            .quant_scale = kFloat32,
            .quant_offset = kFloat32,
            .group_index = group_index,
            .y = y,
            .scale = kFloat32};
  };
  return dtype_rows({row(kInt32, floats | DTypes{kInt32, kFloat32}), row(floats, kFloat32)});
}

// A chip writes no scale in static mode, and no row past the last group.
ChipResult chip_result(const Call& call, int result) {
  const bool dynamic = call.attr<QuantMode>(kQuantMode) == QuantMode::kDynamic;
  if (result == kScale && !dynamic) return {.written = 0};
  if (!call.has(kGroupIndex)) return {};
  const int64_t rows = rows_in_groups(groups_of(call));
  return {.written = result == kY ? rows * call.output(kY).shape()[-1] : rows};
}

}  // namespace

Implementation implementation() {
  return {
      .rows = rows(kHalfTypes, {kInt64, kInt32},
                   {kInt8, kHiFloat8, kFloat8E5M2, kFloat8E4M3FN, kFloat4E2M1, kFloat4E1M2}),
      .profiles = {{kAscend910s, rows(kHalfTypes, kInt64, kInt8)},
                   {Soc::kAscend950, {}, dynamic_compilation_facts()},
                   {kKirins, rows(kFloat16, kInt64, kInt8), dynamic_compilation_facts()}},
      .infer = infer,
      .check_values = check_values,
      .chip_result = chip_result,
      .explain_cpu = explain_plan,
      .run_on_cpu =
          [](const Call& call) { cpu::dequant_swiglu_quant::run()(make_plan(call), call); },
      .explain_cuda = explain_cuda_plan,
  };
}

}  // namespace foothill::ops::dequant_swiglu_quant
