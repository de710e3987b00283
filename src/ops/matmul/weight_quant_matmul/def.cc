#include "gemm/float_product.h"
#include "ops/matmul/coded.h"
#include "ops/matmul/weight_quant_matmul/signature.h"

namespace foothill::ops::weight_quant_matmul {
namespace {

using enum DType;

constexpr matmul::CodedProduct kProduct{{kX, kWeight, kGroupList, kGroupListType}, kPackedAxis};

DType weight_format(const Call& call) { return matmul::format_of(call, kWeight, kWeightFormat); }

// Returns 0 if the shapes decide. MX scales do not leave it to them, as a last block may be short.
int64_t stated_group_size(const Call& call) {
  const auto given = call.attr<int64_t>(kGroupSize);
  const bool is_mx = call.dtype(kScale) == kUInt8 && kProduct.groups_of(call, kScale) > 1;
  return given == 0 && is_mx ? 32 : given;
}

// Returns how many rows of the weight share a row of the scale, which has several.
int64_t group_size_of(const Call& call, int64_t depth) {
  const int64_t given = stated_group_size(call);
  return given != 0 ? given : depth / kProduct.groups_of(call, kScale);
}

void check_groups(const Call& call, int64_t groups, int64_t depth) {
  const int64_t given = stated_group_size(call);
  call.require(given >= 0, "group_size", "must not be negative, got ", given);
  if (!is_known(groups) || !is_known(depth)) return;
  if (given != 0) {
    call.require(groups == ceil_div(depth, given), "scale", "must have ", ceil_div(depth, given),
                 " rows for groups of ", given, " among ", depth, ", got shape ",
                 call.shape(kScale));
  } else {
    call.require(groups == 1 || (groups != 0 && depth != 0 && depth % groups == 0), "scale",
                 "must cut the ", depth, " rows of the weight into equal groups, got shape ",
                 call.shape(kScale));
  }
  if (!call.on_chip() || groups <= 1) return;
  const int64_t size = group_size_of(call, depth);
  call.require(size % 32 == 0, given != 0 ? "group_size" : "scale",
               "must make groups of a multiple of 32 on ", call.soc, ", got groups of ", size);
}

void infer(Call& call) {
  const DType format = weight_format(call);
  const bool is_integer = format == kInt8 || format == kInt4;
  call.require(is_integer || !call.on(kAscend910s), "weight", "must be int8 or int4 on ", call.soc,
               ", got ", format);
  const matmul::CodedSizes sizes = kProduct.infer(call, call.dtype(kX), format);
  check_groups(call, kProduct.check_grouped_parameter(call, kScale, sizes), sizes.depth);
  call.require(!call.has(kOffset) || is_integer || bits_of(format) == 8, "offset",
               "must be absent for a weight of ", format);
  call.require_shape(kOffset, {call.shape(kScale)}, " like ", call.spelled("scale"));
  call.require_shape(kBias, {sizes.per_expert({sizes.columns})});
}

void run_on_cpu(const Call& call) {
  const Tensor& y = call.output(kY);
  const bool has_groups = kProduct.groups_of(call, kScale) > 1;
  const gemm::Coding weight{
      .format = weight_format(call),
      .packed_along_k = kProduct.is_packed_along_k(call),
      .group_size = has_groups ? group_size_of(call, call.shape(kX)[1]) : gemm::Coding::kOneGroup,
      .scale = kProduct.grouped_parameter(call, kScale),
      .offset = kProduct.grouped_parameter(call, kOffset),
      .rounding = y.dtype()};
  const auto row_blocks = kProduct.row_blocks(call, y, gemm::kFloatBlockHeight);
  gemm::multiply({call.input(kX), y, {.addend = call.input_if_any(kBias)}, row_blocks, &weight},
                 *call.executor);
}

// The 910s have no E8M0 scales, and one type of bias for each type of x.
std::vector<DTypeRow> rows(bool of_910s) {
  const auto row = [&](DType x, DType only_bias) -> Types {
    const DTypes integers = {kInt8, kInt32, kUInt8};
    return {.x = x,
            .weight = of_910s ? integers : integers | matmul::kFloat8Types,
            .scale = of_910s ? DTypes(x) : DTypes{x, kUInt8},
            .group_list = kInt64,
            .offset = x,
            .bias = of_910s ? DTypes(only_bias) : DTypes{x, kFloat32},
            .y = x};
  };
  return dtype_rows({row(kFloat16, kFloat16), row(kBFloat16, kFloat32)});
}

}  // namespace

Implementation implementation() {
  return {
      .rows = rows(false),
      .profiles = {{kAscend910s, rows(true)}, {Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .check_values = [](const Call& call) { kProduct.check_table_values(call); },
      .chip_result = [](const Call& call,
                        int) { return kProduct.chip_result(call, call.output(kY)); },
      .explain_cpu =
          [](const Call& call) {
            return matmul::explain_coded(call, weight_format(call), gemm::kFloatBlockHeight);
          },
      .run_on_cpu = run_on_cpu,
  };
}

}  // namespace foothill::ops::weight_quant_matmul
