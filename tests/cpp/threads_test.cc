#include <atomic>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include "core/thread_pool.h"
#include "core/usable_cpus.h"
#include "cpu/split.h"
#include "support.h"

namespace foothill::testing {
namespace {

TEST(Split, CoversEveryItemOnce) {
  for (const int64_t items : {1, 2, 7, 1000, 99991}) {
    const Split split(items, 1 << 20, 3);
    EXPECT_EQ(split.begin(0), 0);
    EXPECT_EQ(split.begin(split.tasks), items);
    for (int64_t task = 0; task < split.tasks; ++task) {
      EXPECT_LT(split.begin(task), split.begin(task + 1));
    }
  }
}

TEST(Split, KeepsSmallWorkOnOneThread) { EXPECT_EQ(Split(8, 7168, 64).tasks, 1); }

TEST(Pool, RunsTasksSideBySide) {
  set_num_threads(3);
  std::atomic<int> arrived = 0;
  default_executor().parallel_for(3, [&](int64_t) {
    for (++arrived; arrived < 3;) std::this_thread::yield();  // hangs unless all three overlap
  });
  EXPECT_EQ(arrived, 3);
}

TEST(Pool, ServesManyCallers) {
  set_num_threads(3);
  std::atomic<int64_t> sum = 0;
  std::vector<std::thread> callers(4);
  for (std::thread& caller : callers) {
    caller = std::thread([&] {
      for (int call = 0; call < 500; ++call) {
        default_executor().parallel_for(10, [&](int64_t task) { sum += task; });
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(sum, 4 * 500 * 45);
}

TEST(Pool, PassesExceptionsOn) {
  set_num_threads(2);
  EXPECT_THROW(default_executor().parallel_for(8, [](int64_t) { throw std::bad_alloc(); }),
               std::bad_alloc);
}

// The quota that is found where these are the only files.
std::optional<int> quota_among(const std::map<std::string, std::string>& files) {
  const std::string root = concat(::testing::TempDir(), "foothill-cgroup-", getpid());
  for (const auto& [name, contents] : files) {
    std::filesystem::create_directories(std::filesystem::path(root + name).parent_path());
    std::ofstream(root + name) << contents;
  }
  const std::optional<int> quota = cpu_quota(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(CpuQuota, IsTheTightestOnTheWayUpInWholeCpus) {
  EXPECT_EQ(
      quota_among({{"/proc/self/cgroup", "0::/\n"}, {"/sys/fs/cgroup/cpu.max", "200000 100000\n"}}),
      2);
  EXPECT_EQ(quota_among({{"/proc/self/cgroup", "0::/pod/job/task\n"},
                         {"/sys/fs/cgroup/pod/cpu.max", "250000 100000\n"},
                         {"/sys/fs/cgroup/pod/job/cpu.max", "800000 100000\n"},
                         {"/sys/fs/cgroup/pod/job/task/cpu.max", "max 100000\n"}}),
            3);
}

TEST(CpuQuota, IsReadFromVersionOneToo) {
  EXPECT_EQ(quota_among({{"/proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/1f\n0::/\n"},
                         {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"},
                         {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            1);
}

TEST(CpuQuota, MayBeAbsent) {
  EXPECT_EQ(quota_among({}), std::nullopt);
  EXPECT_EQ(quota_among({{"/proc/self/cgroup", "4:cpu:/\n0::/\n"},
                         {"/sys/fs/cgroup/cpu.max", "max 100000\n"},
                         {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                         {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
}

}  // namespace
}  // namespace foothill::testing
