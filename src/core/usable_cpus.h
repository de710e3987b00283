// How many threads the process can keep busy.
#pragma once

#include <optional>
#include <string>

namespace foothill {

// Returns the number of CPUs in the affinity mask, or the CPU quota if that is less.
int usable_cpus();

// Returns the tightest CPU quota of the process's control groups (v1 or v2) and their ancestors,
// rounded up to whole CPUs. This is how a container is limited: its affinity mask still shows the
// whole host. /proc and /sys are looked for under `root`.
std::optional<int> cpu_quota(const std::string& root = "");

}  // namespace foothill
