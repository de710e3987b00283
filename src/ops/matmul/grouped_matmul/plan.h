#pragma once

#include "core/groups.h"
#include "ops/matmul/grouped_matmul/signature.h"
#include "ops/matmul/product.h"

namespace foothill::ops::grouped_matmul {

GroupTable groups_of(const Call& call);
matmul::Scaling scaling_of(const Call& call);

Notes explain_plan(const Call& call);
void run_on_cpu(const Call& call);

}  // namespace foothill::ops::grouped_matmul
