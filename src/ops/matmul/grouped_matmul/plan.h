#pragma once

#include "core/groups.h"
#include "ops/matmul/common.h"
#include "ops/matmul/grouped_matmul/signature.h"

namespace foothill::ops::grouped_matmul {

// Returns the table that gives each expert its rows of x.
GroupTable groups_of(const Call& call);

// Collects the parameters of the epilogue from a call.
gemm::Scaling scaling_of(const Call& call);

Notes explain_plan(const Call& call);
void run_on_cpu(const Call& call);

}  // namespace foothill::ops::grouped_matmul
