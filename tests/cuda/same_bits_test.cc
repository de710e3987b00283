// A GPU gives the CPU's bits, in every plan and whatever the layout of any tensor.
#include <random>
#include <set>
#include <utility>

#include "gpu.h"
#include "ops/registry.h"
#include "plan_samples.h"

namespace foothill::testing {
namespace {

class SameBitsAsTheCpu : public Gpu {
 protected:
  // Runs an operator's samples, and says which plans that took: for each, the notes with these
  // names, up to where their figures begin.
  std::set<std::string> check(std::string_view op, const std::set<std::string>& names) {
    std::set<std::string> plans;
    std::mt19937 random(7);
    for (const auto& list : {samples(), plan_samples()}) {
      for (const Sample& sample : list) {
        if (sample.call.op.name != op) continue;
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
          plans.insert(plan_of(job.call, names));
        }
      }
    }
    return plans;
  }

  // Every way to take one from each list.
  static std::set<std::string> each(std::initializer_list<std::vector<std::string>> lists) {
    std::set<std::string> plans{""};
    for (const auto& choices : lists) {
      for (const std::string& plan : std::exchange(plans, {})) {
        for (const std::string& choice : choices) plans.insert(concat(plan, choice, "; "));
      }
    }
    return plans;
  }

  static std::set<std::string> all_of(std::initializer_list<std::set<std::string>> sets) {
    std::set<std::string> plans;
    for (const auto& set : sets) plans.insert(set.begin(), set.end());
    return plans;
  }

  const std::vector<std::string> accesses_{"vectors", "single elements"};
  const std::string twice_ = "one to measure, one to encode";

 private:
  std::string plan_of(const Call& call, const std::set<std::string>& names) const {
    std::string plan;
    for (const auto& [name, note] : explain(call, device_, {1 << 18, 1}).plan) {
      if (names.contains(name)) plan += note.substr(0, note.find(':')) + "; ";
    }
    return plan;
  }
};

TEST_F(SameBitsAsTheCpu, DynamicQuant) {
  EXPECT_EQ(
      check("dynamic_quant", {"traversal", "passes", "access"}),
      all_of({each({{"several rows per block", "a block per row"}, {"one", twice_}, accesses_}),
              each({{"several blocks per row", "a warp per block of columns and rows"},
                    {twice_},
                    accesses_}),
              each({{"none"}})}));
}

TEST_F(SameBitsAsTheCpu, DequantSwigluQuant) {
  const std::vector<std::string> whole_rows{"several rows per block", "a block per row"};
  const std::vector<std::string> pieces{"several blocks per row"};
  EXPECT_EQ(check("dequant_swiglu_quant", {"traversal", "kernel", "passes", "access"}),
            all_of({each({whole_rows, {"general"}, {"one"}, accesses_}),
                    each({pieces, {"general"}, {"one", twice_}, accesses_}),
                    each({whole_rows, {"specialised"}, {"one"}, {"vectors"}}),
                    each({pieces, {"specialised"}, {twice_}, {"vectors"}})}));
}

TEST_F(SameBitsAsTheCpu, QuantMatmul) {
  const std::vector<std::string> forms{"read where it lies", "copied in every call"};
  EXPECT_EQ(check("quant_matmul", {"x1", "x2", "epilogue"}),
            all_of({each({forms, forms, {"none", "vectors", "single elements"}}), each({})}));
}

TEST_F(SameBitsAsTheCpu, GroupedMatmul) {
  EXPECT_EQ(check("grouped_matmul", {"access"}),
            each({{"words along N", "words along K", "single elements"}}));
}

TEST_F(SameBitsAsTheCpu, MoeInitRouting) {
  EXPECT_EQ(check("moe_init_routing", {"traversal", "passes", "access"}),
            all_of({each({{"a thread per vector"}, accesses_}),
                    each({{"several rows per block", "a block per row"}, {"one"}, accesses_}),
                    each({{"several blocks per row"}, {"one", twice_}, accesses_})}));
}

TEST_F(SameBitsAsTheCpu, MoeTokenUnpermute) {
  EXPECT_EQ(check("moe_token_unpermute", {"access"}), each({accesses_}));
}

TEST_F(SameBitsAsTheCpu, Swiglu) { EXPECT_EQ(check("swiglu", {"access"}), each({accesses_})); }

TEST_F(SameBitsAsTheCpu, Quantize) { EXPECT_EQ(check("quantize", {"access"}), each({accesses_})); }

TEST_F(SameBitsAsTheCpu, LaPreprocess) {
  EXPECT_EQ(check("la_preprocess", {"access"}), each({accesses_}));
}

TEST_F(SameBitsAsTheCpu, ForeachExpm1) {
  EXPECT_EQ(check("foreach_expm1", {"traversal", "access"}),
            each({{"the list in one launch", "several launches"}, accesses_}));
}

TEST_F(SameBitsAsTheCpu, Im2col) { EXPECT_EQ(check("im2col", {"access"}), each({accesses_})); }

TEST_F(SameBitsAsTheCpu, ChannelwiseOperators) {
#define FOOTHILL_CHECK(name) EXPECT_EQ(check(#name, {"access"}), each({accesses_}));
  FOOTHILL_FOR_EACH_ONNX_NODES_OPERATOR(FOOTHILL_CHECK)
}

}  // namespace
}  // namespace foothill::testing
