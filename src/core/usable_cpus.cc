#include "core/usable_cpus.h"

#include <sched.h>

#include <fstream>
#include <thread>

#include "core/dims.h"

namespace foothill {
namespace {

int cpus_in_affinity_mask() {
#ifdef __linux__
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) == 0) return CPU_COUNT(&cpus);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

// A group may run for `quota` microseconds in each `period`. No limit is "max" in v2 and -1 in v1.
std::optional<int> quota_of_group(const std::string& folder, bool v2) {
  int64_t quota = 0;
  int64_t period = 0;
  if (v2) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return std::min<int64_t>(ceil_div(quota, period), std::numeric_limits<int>::max());
}

}  // namespace

int usable_cpus() {
  const int cpus = cpus_in_affinity_mask();
  return std::min(cpus, cpu_quota().value_or(cpus));
}

std::optional<int> cpu_quota(const std::string& root) {
  std::optional<int> tightest;
  // Each line is "id:controllers:/path", with no controllers in v2.
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    const bool v2 = controllers.empty();
    if (!v2 && (',' + controllers + ',').find(",cpu,") == std::string::npos) continue;
    const std::string mount = root + (v2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // A container may have its own group mounted as the top, so the walk goes all the way up.
    for (auto end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      const std::optional<int> quota = quota_of_group(mount + path, v2);
      if (quota && (!tightest || quota < tightest)) tightest = quota;
    }
  }
  return tightest;
}

}  // namespace foothill
