// No kernel reads or writes past its tensors.
#include <map>
#include <random>
#include <set>

#include "arbitrary_call.h"
#include "fence.h"
#include "operator_tests.h"
#include "ops/registry.h"

namespace foothill::testing {
namespace {

constexpr std::array kSides{Fence::Side::kBefore, Fence::Side::kAfter};

TEST(FenceDeathTest, FaultsOneBytePastEitherEnd) {
  for (const Fence::Side side : kSides) {
    Fence fence(side);
    const volatile char* bytes = fence.reserve({kInt8, {5}}).data<char>();
    EXPECT_EQ(bytes[0] + bytes[4], 2 * Fence::kFiller);
    EXPECT_DEATH(std::exit(bytes[side == Fence::Side::kBefore ? -1 : 5] * 0), "");
  }
}

std::vector<Tensor> run_in(Fence& fence, const Sample& sample) {
  Call call = sample.call;
  for (Operand& input : call.inputs) {
    for (Tensor& tensor : input) tensor = fence.place(tensor);
  }
  sample.apply_weight(call, {});
  prepare(call);
  Outputs out = call.outputs;
  for (Operand& output : out) {
    for (Tensor& tensor : output) tensor = fence.reserve(tensor);
  }
  bind_out(call, out);
  run(call);
  return results_of(call);
}

TEST(Bounds, EverySampleRunsAgainstGuardPages) {
  for (const Sample& sample : samples()) {
    const std::uint64_t expected = digest(sample.run());
    for_each_isa([&] {
      for (const Fence::Side side : kSides) {
        Fence fence(side);
        EXPECT_EQ(digest(run_in(fence, sample)), expected) << sample;
      }
    });
  }
}

TEST(Bounds, SoDoResultsThatAreStreamed) {
  const Tensor heads = moderate(kBFloat16, {1, 2049, 32, 128});
  const Tensor few = moderate(kBFloat16, {1, 1, 1, 128});
  for (const Sample& sample :
       {Sample{"", call_of(moderate(kFloat16, {4096, 4099}), DynamicQuantOptions{})},
        Sample{"", call_of(moderate(kFloat16, {131072, 128}), DynamicQuantOptions{})},
        Sample{"", call_of(heads, few, few, {.align_len = 1})}}) {
    const std::vector<Tensor> expected = sample.run();
    Fence fence(Fence::Side::kAfter);
    const Tensor y = run_in(fence, sample)[0];
    EXPECT_EQ(std::memcmp(y.data(), expected[0].data(), y.size() * y.item_size()), 0) << sample;
  }
}

// What the fuzzer does, on seeded noise.
TEST(Bounds, ArbitraryCallsRunOrAreRefused) {
  std::mt19937 random(1);
  std::map<Outcome, int> outcomes;
  std::set<std::string_view> operators_run;
  for (int trial = 0; trial < 4000; ++trial) {
    std::vector<std::uint8_t> bytes(256);
    std::ranges::generate(bytes, std::ref(random));
    const auto [op, outcome] = try_arbitrary_call(bytes);
    ++outcomes[outcome];
    if (outcome == Outcome::kRan) operators_run.insert(op);
  }
  EXPECT_GT(outcomes[Outcome::kRan], 500);
  EXPECT_GT(outcomes[Outcome::kRefused], 500);
  EXPECT_EQ(operators_run.size(), ops::registry().size());
}

}  // namespace
}  // namespace foothill::testing
