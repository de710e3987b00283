#pragma once

#include "foothill/context.h"

namespace foothill {

// Returns Foothill's own pool. Its threads start on first use, sleep when idle and are replaced
// after a fork. While they serve one caller, others do their work themselves.
Executor& default_executor();

}  // namespace foothill
