// One input gives one output, whatever the instruction set, the threads or the caller's settings.
#include <cfenv>
#include <iostream>

#include "operator_tests.h"

namespace foothill::testing {
namespace {

// Runs tasks last to first, on the calling thread.
struct Backwards : Executor {
  int num_threads() const override { return 7; }
  void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& task) override {
    ++uses;
    while (count > 0) task(--count);
  }

  int uses = 0;
};

class SameBits : public ::testing::Test {
 protected:
  SameBits() {
    set_num_threads(1);
    for (const Sample& sample : samples_) expected_.push_back(digest(sample.run()));
  }

  void expect_the_same(const Context& context = {}) const {
    for (std::size_t i = 0; i < samples_.size(); ++i) {
      EXPECT_EQ(digest(samples_[i].run(context)), expected_[i]) << samples_[i];
    }
  }

  std::vector<Sample> samples_ = samples();
  std::vector<std::uint64_t> expected_;
};

TEST_F(SameBits, OnEveryInstructionSet) {
  for_each_isa([&] { expect_the_same(); });
  // For comparing one architecture with another.
  const Tensor all = tensor_of(kUInt64, {std::ssize(expected_)}, expected_);
  std::cout << "digest " << std::hex << digest({all}) << std::dec << '\n';
}

TEST_F(SameBits, OnAnyNumberOfThreads) {
  for (const int threads : {2, 3, 16}) {
    set_num_threads(threads);
    expect_the_same();
  }
}

TEST_F(SameBits, OnTheHostsThreads) {
  Backwards executor;
  expect_the_same({.executor = &executor});
  EXPECT_GT(executor.uses, 10);
}

TEST_F(SameBits, InAnyRoundingMode) {
  set_num_threads(2);
  std::fesetround(FE_UPWARD);
  expect_the_same();
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
}

}  // namespace
}  // namespace foothill::testing
