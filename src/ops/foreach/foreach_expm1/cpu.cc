#include "numerics/exp.h"
#include "ops/foreach/unary_cpu.h"

FOOTHILL_BEGIN_TARGET
namespace foreach_expm1 {

void run(const ops::foreach::Plan& plan, const Call& call) { map_list<Expm1>(plan, call); }

}  // namespace foreach_expm1
FOOTHILL_END_TARGET
