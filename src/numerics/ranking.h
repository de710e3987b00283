// The order in which routers and samplers rank floats, which is that of torch.sort.
#pragma once

#include "numerics/scaling.h"

FOOTHILL_BEGIN_TARGET

// Returns a key by which the two zeros tie, and every NaN ranks alike above infinity. The sign of a
// NaN differs between machines, so key_of alone would not do. No float gets kLowestKey.
FOOTHILL_LANE I32 rank_key(F32 x) { return select(is_nan(x), 0x7FC00000, key_of(x + 0.0f)); }

FOOTHILL_END_TARGET
