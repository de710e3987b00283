// The operators, each in its two phases.
#include "aclnnop/aclnn_dequant_swiglu_quant.h"
#include "aclnnop/aclnn_dequant_swiglu_quant_v2.h"
#include "aclnnop/aclnn_dynamic_quant.h"
#include "aclnnop/aclnn_dynamic_quant_v2.h"
#include "aclnnop/aclnn_dynamic_quant_v3.h"
#include "aclnnop/aclnn_dynamic_quant_v4.h"
#include "aclnnop/aclnn_foreach_expm1.h"
#include "aclnnop/aclnn_la_preprocess.h"
#include "executor.h"
#include "ops/signatures.h"
#include "runtime.h"

namespace foothill::acl {
namespace {

using Fit = Parameter::Fit;
using T = const aclTensor*;

template <class Describe>
aclnnStatus first_phase(std::string_view function, uint64_t* workspace_size,
                        aclOpExecutor** executor, const Describe& describe) {
  return guarded(function, [&] {
    uint64_t& size = pointee(workspace_size, "workspaceSize");
    aclOpExecutor*& handle = pointee(executor, "executor");
    Launch launch = describe();
    for (const std::string& warning : launch.check()) {
      require(!launch.warnings_fail, ACLNN_ERR_INNER_TILING_ERROR, warning);
      std::fprintf(stderr, "warning: %s\n", warning.c_str());
    }
    handle = static_cast<aclOpExecutor*>(Handles<Launch>::add(std::move(launch)));
    size = 0;
  });
}

void second_phase(const OpDef& op, const void* workspace, uint64_t size,
                  const aclOpExecutor* executor, aclrtStream stream) {
  const auto launch =
      Handles<Launch>::get(executor, "executor", ACLNN_ERR_PARAM_NULLPTR, ACLNN_ERR_INNER);
  require(workspace != nullptr || size == 0, ACLNN_ERR_PARAM_NULLPTR, "workspace must not be null");
  require(&launch->prototype.op == &op, ACLNN_ERR_INNER, "executor is one of ",
          launch->prototype.op.cann_name);
  require(stream == nullptr || is_stream(stream), ACLNN_ERR_RUNTIME_ERROR,
          "stream has been freed, or was never created");
  if (!launch->repeatable) Handles<Launch>::remove(executor);
  launch->run();
}

Launch dequant_swiglu_quant(const std::array<T, 7>& in, bool activate_left, const char* quant_mode,
                            T y, T scale) {
  Launch launch(ops::dequant_swiglu_quant::def(),
                {required("x", in[0]), optional("weightScaleOptional", in[1]),
                 optional("activationScaleOptional", in[2]), optional("biasOptional", in[3]),
                 optional("quantScaleOptional", in[4]), optional("quantOffsetOptional", in[5]),
                 optional("groupIndexOptional", in[6])},
                {required("yOut", y), required("scaleOut", scale)});
  require(in[1] != nullptr || launch.inputs[0].dtype() != DType::kInt32, ACLNN_ERR_PARAM_NULLPTR,
          "weightScaleOptional must not be null for int32 x");
  const std::string_view mode = quant_mode != nullptr ? quant_mode : "static";
  launch.warnings_fail = true;
  launch.set("activate_left", activate_left);
  launch.choose("quant_mode", "quantModeOptional", mode);
  launch.outputs[1].fit = mode == "static" ? Fit::kUnused : Fit::kSized;
  return launch;
}

// Describes a DynamicQuant. The dtype of y chooses the format, and an offset makes it asymmetric.
Launch dynamic_quant(T x, T smooth_scales, T group_index, T y, T scale, T offset) {
  Launch launch(ops::dynamic_quant::def(),
                {required("x", x), optional("smoothScalesOptional", smooth_scales),
                 optional("groupIndexOptional", group_index)},
                {required("yOut", y), required("scaleOut", scale), optional("offsetOut", offset)});
  launch.inputs[ops::dynamic_quant::kGroupIndex].narrows_int64 = true;
  launch.attr_names = {{"dst_type", "the dtype of yOut"}};
  launch.set("dst_type", launch.outputs[0].dtype());
  launch.set("is_symmetrical", offset == nullptr);
  return launch;
}

// Adds the attributes of DynamicQuantV3 and V4.
Launch with_modes(Launch launch, bool symmetric, const char* quant_mode, float dst_type_max) {
  const std::optional<Soc> soc = soc_from_name(selected_soc());
  require(!soc || soc == Soc::kAscend950, ACLNN_ERR_INNER,
          "FOOTHILL_SOC must be ascend950 for this version, got ", selected_soc());
  require(symmetric != launch.outputs[2].present(), ACLNN_ERR_PARAM_INVALID,
          "offsetOut must be null exactly when isSymmetrical");
  launch.choose("quant_mode", "quantMode", &pointee(quant_mode, "quantMode"));
  launch.set("dst_type_max", dst_type_max);
  return launch;
}

// Refuses the faults in a list that a chip finds only as it divides the work, with that status.
void check_tiling(const Parameter& list, std::size_t length) {
  constexpr int kStatus = ACLNN_ERR_INNER_TILING_ERROR;
  require(list.present(), kStatus, list.name, " must not be an empty list");
  require(list.members.size() == length, kStatus, list.name, " must hold ", length,
          " tensors, got ", list.members.size());
  for (const auto& [handle, member] : list.members) {
    require(member.dtype == list.members[0].descriptor.dtype, kStatus, list.name,
            " must have one dtype throughout");
    require(member.dims.size() <= kMaxRank, kStatus, list.name, " must have ranks of at most ",
            kMaxRank);
  }
}

}  // namespace

extern "C" {

aclnnStatus aclnnDequantSwigluQuantGetWorkspaceSize(
    const aclTensor* x, const aclTensor* weightScaleOptional,
    const aclTensor* activationScaleOptional, const aclTensor* biasOptional,
    const aclTensor* quantScaleOptional, const aclTensor* quantOffsetOptional,
    const aclTensor* groupIndexOptional, bool activateLeft, const char* quantModeOptional,
    const aclTensor* yOut, const aclTensor* scaleOut, uint64_t* workspaceSize,
    aclOpExecutor** executor) {
  return first_phase(__func__, workspaceSize, executor, [&] {
    return dequant_swiglu_quant({x, weightScaleOptional, activationScaleOptional, biasOptional,
                                 quantScaleOptional, quantOffsetOptional, groupIndexOptional},
                                activateLeft, quantModeOptional, yOut, scaleOut);
  });
}

aclnnStatus aclnnDequantSwigluQuantV2GetWorkspaceSize(
    const aclTensor* x, const aclTensor* weightScaleOptional,
    const aclTensor* activationScaleOptional, const aclTensor* biasOptional,
    const aclTensor* quantScaleOptional, const aclTensor* quantOffsetOptional,
    const aclTensor* groupIndexOptional, bool activateLeft, const char* quantModeOptional,
    int64_t dstType, const char* roundModeOptional, int64_t activateDim, int64_t swigluMode,
    double clampLimit, double gluAlpha, double gluBias, const aclTensor* yOut,
    const aclTensor* scaleOut, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return first_phase(__func__, workspaceSize, executor, [&] {
    Launch launch =
        dequant_swiglu_quant({x, weightScaleOptional, activationScaleOptional, biasOptional,
                              quantScaleOptional, quantOffsetOptional, groupIndexOptional},
                             activateLeft, quantModeOptional, yOut, scaleOut);
    require(quantScaleOptional != nullptr || launch.outputs[1].fit != Fit::kUnused,
            ACLNN_ERR_PARAM_NULLPTR, "quantScaleOptional must not be null in static mode");
    const std::optional<DType> dtype = dtype_from_code(dstType);
    if (!dtype) throw Failure(ACLNN_ERR_PARAM_INVALID, concat("dstType must not be ", dstType));
    launch.set("dst_type", *dtype);
    launch.choose("round_mode", "roundModeOptional",
                  roundModeOptional != nullptr ? roundModeOptional : "rint");
    launch.set("activate_dim", activateDim);
    launch.set("swiglu_mode", swigluMode);
    launch.set("clamp_limit", clampLimit);
    launch.set("glu_alpha", gluAlpha);
    launch.set("glu_bias", gluBias);
    return launch;
  });
}

aclnnStatus aclnnDynamicQuantGetWorkspaceSize(const aclTensor* x,
                                              const aclTensor* smoothScalesOptional,
                                              const aclTensor* yOut, const aclTensor* scaleOut,
                                              uint64_t* workspaceSize, aclOpExecutor** executor) {
  return first_phase(__func__, workspaceSize, executor, [&] {
    Launch launch = dynamic_quant(x, smoothScalesOptional, nullptr, yOut, scaleOut, nullptr);
    // Address updates count the parameters of this signature.
    launch.inputs.pop_back();
    launch.outputs.pop_back();
    return launch;
  });
}

aclnnStatus aclnnDynamicQuantV2GetWorkspaceSize(
    const aclTensor* x, const aclTensor* smoothScalesOptional, const aclTensor* groupIndexOptional,
    int64_t /*dstType*/, const aclTensor* yOut, const aclTensor* scaleOut,
    const aclTensor* offsetOut, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return first_phase(__func__, workspaceSize, executor, [&] {
    return dynamic_quant(x, smoothScalesOptional, groupIndexOptional, yOut, scaleOut, offsetOut);
  });
}

aclnnStatus aclnnDynamicQuantV3GetWorkspaceSize(
    const aclTensor* x, const aclTensor* smoothScalesOptional, const aclTensor* groupIndexOptional,
    int64_t /*dstType*/, bool isSymmetrical, const char* quantMode, const aclTensor* yOut,
    const aclTensor* scaleOut, const aclTensor* offsetOut, uint64_t* workspaceSize,
    aclOpExecutor** executor) {
  return first_phase(__func__, workspaceSize, executor, [&] {
    return with_modes(
        dynamic_quant(x, smoothScalesOptional, groupIndexOptional, yOut, scaleOut, offsetOut),
        isSymmetrical, quantMode, 0);
  });
}

aclnnStatus aclnnDynamicQuantV4GetWorkspaceSize(
    const aclTensor* x, const aclTensor* smoothScalesOptional, const aclTensor* groupIndexOptional,
    int64_t /*dstType*/, bool isSymmetrical, const char* quantMode, float dstTypeMax,
    const aclTensor* yOut, const aclTensor* scaleOut, const aclTensor* offsetOut,
    uint64_t* workspaceSize, aclOpExecutor** executor) {
  return first_phase(__func__, workspaceSize, executor, [&] {
    return with_modes(
        dynamic_quant(x, smoothScalesOptional, groupIndexOptional, yOut, scaleOut, offsetOut),
        isSymmetrical, quantMode, dstTypeMax);
  });
}

aclnnStatus aclnnForeachExpm1GetWorkspaceSize(const aclTensorList* x, const aclTensorList* out,
                                              uint64_t* workspaceSize, aclOpExecutor** executor) {
  return first_phase(__func__, workspaceSize, executor, [&] {
    Launch launch(ops::foreach_expm1::def(), {list("x", x)}, {list("out", out)});
    check_tiling(launch.inputs[0], launch.inputs[0].members.size());
    check_tiling(launch.outputs[0], launch.inputs[0].members.size());
    launch.outputs[0].fit = Fit::kLeading;
    return launch;
  });
}

aclnnStatus aclnnLaPreprocessGetWorkspaceSize(const aclTensor* query, const aclTensor* key,
                                              const aclTensor* value, int64_t alignLen,
                                              const aclTensor* outQuery, const aclTensor* outKey,
                                              const aclTensor* outValue, uint64_t* workspaceSize,
                                              aclOpExecutor** executor) {
  return first_phase(__func__, workspaceSize, executor, [&] {
    Launch launch(ops::la_preprocess::def(),
                  {required("query", query), required("key", key), required("value", value)},
                  {required("outQuery", outQuery), required("outKey", outKey),
                   required("outValue", outValue)});
    launch.set("align_len", alignLen);
    return launch;
  });
}

#define FOOTHILL_SECOND_PHASE(entry, op)                                              \
  aclnnStatus entry(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, \
                    aclrtStream stream) {                                             \
    return guarded(__func__, [&] {                                                    \
      second_phase(ops::op::def(), workspace, workspaceSize, executor, stream);       \
    });                                                                               \
  }

FOOTHILL_SECOND_PHASE(aclnnDequantSwigluQuant, dequant_swiglu_quant)
FOOTHILL_SECOND_PHASE(aclnnDequantSwigluQuantV2, dequant_swiglu_quant)
FOOTHILL_SECOND_PHASE(aclnnDynamicQuant, dynamic_quant)
FOOTHILL_SECOND_PHASE(aclnnDynamicQuantV2, dynamic_quant)
FOOTHILL_SECOND_PHASE(aclnnDynamicQuantV3, dynamic_quant)
FOOTHILL_SECOND_PHASE(aclnnDynamicQuantV4, dynamic_quant)
FOOTHILL_SECOND_PHASE(aclnnForeachExpm1, foreach_expm1)
FOOTHILL_SECOND_PHASE(aclnnLaPreprocess, la_preprocess)

}  // extern "C"

}  // namespace foothill::acl
