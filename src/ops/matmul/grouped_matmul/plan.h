#pragma once

#include "ops/matmul/experts.h"
#include "ops/matmul/grouped_matmul/signature.h"

namespace foothill::ops::grouped_matmul {

inline constexpr matmul::Experts kExperts{kX, kWeight, kGroupList, kGroupListType};

// Collects the parameters of the epilogue from a call.
gemm::Scaling scaling_of(const Call& call);

Notes explain_plan(const Call& call);
void run_on_cpu(const Call& call);

}  // namespace foothill::ops::grouped_matmul
