#include "gemm/int4_product.h"
#include "ops/matmul/coded.h"
#include "ops/matmul/quant_matmul_int4/signature.h"

namespace foothill::ops::quant_matmul_int4 {
namespace {

using enum DType;

constexpr matmul::CodedProduct kProduct{{kX, kWeight, kGroupList, kGroupListType}, kPackedAxis};

DType x_format(const Call& call) { return call.dtype(kX) == kInt8 ? kInt8 : kInt4; }

int64_t depth_of(const Call& call) {
  return call.shape(kX)[1] * (bits_of(call.dtype(kX)) / bits_of(x_format(call)));
}

int64_t height_of(const Call& call) {
  return gemm::row_block_height(call.shape(kX)[0], depth_of(call));
}

void infer(Call& call) {
  const matmul::CodedSizes sizes = kProduct.infer(call, x_format(call), kInt4);
  call.require(sizes.depth <= gemm::kMaxDepth, "x", "must hold at most ", gemm::kMaxDepth,
               " values in a row, got ", sizes.depth);
  const auto zero_point = call.attr<int64_t>(kZeroPoint);
  call.require(zero_point >= -127 && zero_point <= 127, "zero_point",
               "must be from -127 to 127, got ", zero_point);

  const int64_t groups = kProduct.check_grouped_parameter(call, kScale, sizes);
  const bool cuts_evenly = groups != 0 && sizes.depth != 0 && divisible(sizes.depth, 8 * groups);
  call.require(groups == 1 || !is_known(groups) || cuts_evenly, "scale", "must cut the ",
               sizes.depth, " values of K into equal groups of a multiple of 8, got shape ",
               call.shape(kScale));
  for (const int input : {kOffset, kBias}) {
    call.require_shape(input, {sizes.per_expert({sizes.columns})});
  }
  call.require(groups <= 1 || !call.has(kBias) || call.dtype(kBias) != kInt32, "bias",
               "must be a float when there is a scale for each of several groups");
  call.require_shape(kPertokenScale, {{sizes.rows}});
}

void run_on_cpu(const Call& call) {
  const Tensor& y = call.output(kY);
  const int64_t depth = depth_of(call);
  const int64_t groups = kProduct.groups_of(call, kScale);
  const gemm::Coding weight{.format = kInt4,
                            .packed_along_k = kProduct.is_packed_along_k(call),
                            .group_size = groups > 1 ? depth / groups : gemm::Coding::kOneGroup,
                            .scale = kProduct.grouped_parameter(call, kScale),
                            .offset = kProduct.grouped_parameter(call, kOffset)};
  gemm::Scaling scaling = matmul::scaling_of(call, kScale, kPertokenScale, kBias);
  scaling.scale = nullptr;  // it is applied group by group
  const auto zero_point = static_cast<int>(call.attr<int64_t>(kZeroPoint));
  const auto row_blocks = kProduct.row_blocks(call, y, height_of(call));
  gemm::multiply(gemm::Int4Product{call.input(kX), y, depth, zero_point, weight, scaling,
                                   height_of(call), row_blocks},
                 *call.executor);
}

std::vector<DTypeRow> rows(DTypes y) {
  return dtype_rows<Types>({{.x = {kInt8, kInt32, kUInt8},
                             .weight = {kInt32, kUInt8},
                             .scale = {kFloat32, kBFloat16, kInt64},
                             .group_list = kInt64,
                             .offset = kFloat32,
                             .pertoken_scale = kFloat32,
                             .bias = kFloatTypes | kInt32,
                             .y = y}});
}

}  // namespace

Implementation implementation() {
  return {
      .rows = rows(kFloatTypes),
      .profiles = {{kAscend910s | Soc::kAscend950, rows(kHalfTypes)}},
      .infer = infer,
      .check_values = [](const Call& call) { kProduct.check_table_values(call); },
      .chip_result = [](const Call& call,
                        int) { return kProduct.chip_result(call, call.output(kY)); },
      .explain_cpu =
          [](const Call& call) { return matmul::explain_coded(call, kInt4, height_of(call)); },
      .run_on_cpu = run_on_cpu,
  };
}

}  // namespace foothill::ops::quant_matmul_int4
