// What tests/cpp/ops/NAME_test.cc gives the general suites, which find it by the operator's name.
#pragma once

#include <set>

#include "samples.h"
#include "support.h"

namespace foothill::testing {

// A GPU plan is named by the values of some of its notes, each up to where its figures begin.
using PlanNames = std::vector<std::vector<std::string>>;

// The plans that an operator's samples must reach on a GPU, no more and no fewer.
struct GpuPlans {
  std::set<std::string> notes;
  // Each entry lists the values of those notes, and stands for every combination of them.
  std::vector<PlanNames> plans;
};

inline const std::vector<std::string> kAccesses{"vectors", "single elements"};
inline const std::vector<std::string> kWholeRows{"several rows per block", "a block per row"};
inline const std::string kTwoPasses = "one to measure, one to encode";

struct OperatorTests {
  // Calls the public function, and compares it with numbers that were worked out by hand.
  void (*example)();
  // Adds calls that between them reach every CPU kernel, format and traversal.
  void (*add_samples)(Samples& all);
  // Adds calls on either side of each size at which a GPU's plan changes.
  void (*add_gpu_samples)(Samples& all) = nullptr;
  // Adds calls with a table of this many entries that holds any integers below 2^top in magnitude.
  void (*add_wild_tables)(Samples& all, int64_t entries, int top) = nullptr;
  GpuPlans (*gpu_plans)() = [] { return GpuPlans{{"access"}, {{kAccesses}}}; };
};

// Returns true, so that it can initialize a constant before main starts.
bool register_tests(std::string_view op, const OperatorTests& tests);

// Throws if the operator has no tests.
const OperatorTests& tests_of(const OpDef& op);

// These list the samples of one operator, or of all in the order of the registry.
Samples samples_of(const OpDef& op);
Samples gpu_samples_of(const OpDef& op);
Samples samples();
Samples gpu_samples();

// Names the instances of a suite that has one for each operator.
inline std::string operator_name(const ::testing::TestParamInfo<const OpDef*>& info) {
  return text(info.param->name);
}

}  // namespace foothill::testing

namespace foothill {

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest looks for this name
inline void PrintTo(const OpDef* op, std::ostream* stream) { *stream << op->name; }

}  // namespace foothill
