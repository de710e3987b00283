// A GPU gives the CPU's bits for every operator, in every plan and whatever the layout of any
// tensor.
#include <random>
#include <set>
#include <utility>

#include "gpu.h"
#include "ops/registry.h"

namespace foothill::testing {
namespace {

class GpuOperator : public Gpu, public ::testing::WithParamInterface<const OpDef*> {
 protected:
  static Samples all_samples() {
    Samples all = samples_of(*GetParam());
    std::ranges::copy(gpu_samples_of(*GetParam()), std::back_inserter(all));
    return all;
  }

  std::string plan_of(const Call& call, const std::set<std::string>& notes) const {
    std::string plan;
    for (const auto& [name, note] : explain(call, device_, {1 << 18, 1}).plan) {
      if (notes.contains(name)) plan += note.substr(0, note.find(':')) + "; ";
    }
    return plan;
  }
};

// Lists every way to take one value for each note, of each entry.
std::set<std::string> combinations(const std::vector<PlanNames>& entries) {
  std::set<std::string> all;
  for (const PlanNames& entry : entries) {
    std::set<std::string> plans{""};
    for (const auto& values : entry) {
      for (const std::string& plan : std::exchange(plans, {})) {
        for (const std::string& value : values) plans.insert(concat(plan, value, "; "));
      }
    }
    all.merge(plans);
  }
  return all;
}

TEST_P(GpuOperator, EveryPlanGivesTheCpusBits) {
  const GpuPlans expected_plans = tests_of(*GetParam()).gpu_plans();
  std::set<std::string> plans;
  std::mt19937 random(7);
  for (const Sample& sample : all_samples()) {
    SCOPED_TRACE(sample);
    const std::uint64_t expected = digest(sample.run());
    // One layout for all, and then mixtures in which most tensors are dense.
    for (int trial = 0; trial < kLayouts + 3; ++trial) {
      const Job job = job_of(sample, [&] {
        if (trial < kLayouts) return static_cast<Layout>(trial);
        return static_cast<Layout>(random() % 3 == 0 ? random() % kLayouts : 0);
      });
      run(job.call);
      EXPECT_EQ(digest(results_of(job)), expected) << "trial " << trial;
      plans.insert(plan_of(job.call, expected_plans.notes));
    }
  }
  EXPECT_EQ(plans, combinations(expected_plans.plans));
}

// A capture fails if a call waits, or allocates outside its stream. This includes cuBLAS's first
// use.
TEST_P(GpuOperator, EveryPlanCanBeCaptured) {
  for (const Sample& sample : all_samples()) {
    const std::uint64_t expected = digest(sample.run());
    for (const Layout layout : {Layout::kDense, Layout::kRagged}) {
      const Job job = job_of(sample, [=] { return layout; });
      const Graph graph(device_, context_.stream, [&] { run(job.call); });
      graph.replay();
      EXPECT_EQ(digest(results_of(job)), expected) << sample;
    }
  }
}

// The emulator and compute-sanitizer see stray reads, and the filler around the results shows stray
// writes. An element that was not written would keep the filler too.
using GpuOperatorWithTables = GpuOperator;
TEST_P(GpuOperatorWithTables, NoTableLeadsOutOfBounds) {
  Samples all;
  for (const int64_t entries : {1, 5, 70}) {
    for (const int top : {2, 7, 30}) tests_of(*GetParam()).add_wild_tables(all, entries, top);
  }
  for (const Sample& sample : all) {
    const Job job = job_of(sample);
    run(job.call);
    EXPECT_EQ(std::ranges::count(values_of<int32_t>(results_of(job)[0]), 0x7B7B7B7B), 0) << sample;
  }
}

auto on_gpu(bool with_tables) {
  std::vector<const OpDef*> chosen = ops::registry();
  std::erase_if(chosen, [=](const OpDef* op) {
    return op->backends == Backends::kCpu || (with_tables && !tests_of(*op).add_wild_tables);
  });
  return ::testing::ValuesIn(chosen);
}

INSTANTIATE_TEST_SUITE_P(Each, GpuOperator, on_gpu(false), operator_name);
INSTANTIATE_TEST_SUITE_P(Each, GpuOperatorWithTables, on_gpu(true), operator_name);

}  // namespace
}  // namespace foothill::testing
