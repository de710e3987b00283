// Operators keep working while the process exits.
#include <cstdio>
#include <cstdlib>

#include "operator_tests.h"
#include "ops/registry.h"

namespace foothill::testing {
namespace {

// Exit handlers run in the reverse of the order in which they and the statics were made. This one
// comes first, so it runs after the destructor of any static that the first calls make.
[[noreturn]] void run_samples_before_and_during_exit() {
  static const auto digest_of_one_sample_each = [] {
    std::vector<Tensor> results;
    for (const OpDef* op : ops::registry()) {
      for (const Tensor& result : samples_of(*op)[0].run()) results.push_back(result);
    }
    return digest(results);
  };
  static std::uint64_t before = 0;
  std::atexit([] { std::fputs(digest_of_one_sample_each() == before ? "same" : "other", stderr); });
  before = digest_of_one_sample_each();
  std::exit(0);
}

TEST(ExitDeathTest, OperatorsWorkInExitHandlers) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a new process, in which no static exists yet
  EXPECT_EXIT(run_samples_before_and_during_exit(), ::testing::ExitedWithCode(0), "same");
}

}  // namespace
}  // namespace foothill::testing
