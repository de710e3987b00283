#include "ops/foreach/unary.h"

#include "ops/chip_facts.h"

namespace foothill::ops::foreach {
namespace {

using enum DType;

constexpr std::size_t kLongestListOnChip = 256;

void infer(Call& call) {
  const Operand& x = call.inputs[kX];
  call.require(!call.on_chip() || x.size() <= kLongestListOnChip, "x", "must hold at most ",
               kLongestListOnChip, " tensors on ", call.soc, ", got ", x.size());
  call.outputs[kY].reserve(x.size());
  for (const Tensor& member : x) call.yield(kY, member.shape());
}

Notes explain_plan(const Call& call) {
  return {{"traversal", "the list as one sequence"},
          {"work", describe(make_plan(call).split, "element")}};
}

Notes explain_cuda_plan(const Call& call) {
  make_plan(call);  // refuses a list whose total size overflows
  cuda::Grid grid;
  int64_t members = 0;
  bool aligned = true;
  for (const Tensor& member : call.inputs[kX]) {
    grid.blocks += chunks_of(member);
    members += member.size() > 0;
    aligned = aligned && cuda::is_aligned(member);
  }
  const int64_t launches = ceil_div(members, kMembersPerLaunch);
  return {{"traversal",
           launches > 1 ? concat("several launches: ", launches) : "the list in one launch"},
          {"access", cuda::describe_access(aligned)},
          {"grid", text(grid)}};
}

}  // namespace

Plan make_plan(const Call& call) {
  int64_t elements = 0;
  for (const Tensor& member : call.inputs[kX]) {
    call.require(!__builtin_add_overflow(elements, member.size(), &elements), "x",
                 "must come to fewer than 2^63 elements");
  }
  return {Split(elements, 1, call.executor->num_threads())};
}

Implementation unary_implementation(void (*run_on_cpu)(const Call&)) {
  const auto rows = [](DTypes dtypes) {
    const TypeVar T(dtypes);
    std::vector<DTypeRow> expanded;
    expand_row({T, T}, expanded);
    return expanded;
  };
  return {
      .rows = rows(kFloatTypes),
      .profiles = {{kAscend910s | Soc::kAscend950},
                   {kKirins, rows({kFloat16, kFloat32}), dynamic_compilation_facts()}},
      .facts = {"x and y are made contiguous automatically"},
      .infer = infer,
      .explain_cpu = explain_plan,
      .run_on_cpu = run_on_cpu,
      .explain_cuda = explain_cuda_plan,
  };
}

}  // namespace foothill::ops::foreach
