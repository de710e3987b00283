#include "operator_tests.h"

#include <map>

#include "ops/registry.h"

namespace foothill::testing {
namespace {

std::map<std::string_view, OperatorTests>& registered_tests() {
  static auto& tests = immortal(std::map<std::string_view, OperatorTests>());
  return tests;
}

Samples of_every_operator(Samples (*of_one)(const OpDef&)) {
  Samples all;
  for (const OpDef* op : ops::registry()) std::ranges::copy(of_one(*op), std::back_inserter(all));
  return all;
}

}  // namespace

bool register_tests(std::string_view op, const OperatorTests& tests) {
  return registered_tests().emplace(op, tests).second;
}

const OperatorTests& tests_of(const OpDef& op) {
  if (registered_tests().contains(op.name)) return registered_tests().at(op.name);
  throw std::logic_error(concat("tests/cpp/ops/", op.name, "_test.cc is missing"));
}

Samples samples_of(const OpDef& op) {
  Samples all;
  tests_of(op).add_samples(all);
  return all;
}

Samples gpu_samples_of(const OpDef& op) {
  Samples all;
  if (tests_of(op).add_gpu_samples != nullptr) tests_of(op).add_gpu_samples(all);
  return all;
}

Samples samples() { return of_every_operator(samples_of); }
Samples gpu_samples() { return of_every_operator(gpu_samples_of); }

}  // namespace foothill::testing
