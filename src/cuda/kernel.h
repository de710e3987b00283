// What an operator's headers need to know of the CUDA back end, in a build with or without it.
#pragma once

#include "core/call.h"

namespace foothill::cuda {

class Queue;

// Queues the launches that compute a prepared call.
using Launcher = void (*)(const Call& call, Queue& queue);

}  // namespace foothill::cuda
