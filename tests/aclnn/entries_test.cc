// Each operator's rules at this layer, and what existing programs rely on.
#include "support.h"

namespace foothill::testing {
namespace {

using Floats = std::vector<float>;
using Bytes = std::vector<uint8_t>;

class DynamicQuant : public Program {
 protected:
  int v3(aclTensor* y, const char* mode, aclTensor* scale, aclTensor* offset, bool symmetric) {
    const int status = aclnnDynamicQuantV3GetWorkspaceSize(
        x_, smooth_, groups_, 99, symmetric, mode, y, scale, offset, &size_, &executor_);
    return status != 0 ? status : aclnnDynamicQuantV3(nullptr, 0, executor_, nullptr);
  }
  int per_token(aclTensor* y) { return v3(y, "pertoken", scales({2}), nullptr, true); }
  aclTensor* scales(const Dims& dims, int64_t offset = 0) {
    return describe(scales_.data(), ACL_FLOAT, dims, {}, offset);
  }

  std::vector<aclFloat16> values_ = halves({7, 1, -2, 3, 0, 0, 0, -7, 0, 0, 0, 0, 0, 0, 0, 14});
  Bytes codes_ = Bytes(32, 0xEE);
  Floats scales_ = Floats(16);
  aclTensor* x_ = describe(values_.data(), ACL_FLOAT16, {2, 8});
  aclTensor* smooth_ = nullptr;
  aclTensor* groups_ = nullptr;
};

TEST_F(DynamicQuant, TheOutputsTypeCountsAndNibblesAreElements) {
  ASSERT_EQ(per_token(describe(codes_.data(), ACL_INT4, {2, 8}, {10, 1}, 2)), 0);
  EXPECT_EQ(Bytes(codes_.begin(), codes_.begin() + 11),
            (Bytes{0xEE, 0x17, 0x3E, 0, 0x90, 0xEE, 0, 0, 0, 0x70, 0xEE}));
  ASSERT_EQ(per_token(describe(codes_.data(), ACL_INT32, {2, 1})), 0);
  EXPECT_EQ(Bytes(codes_.begin(), codes_.begin() + 4), (Bytes{0x17, 0x3E, 0, 0x90}));
  ASSERT_EQ(per_token(describe(codes_.data(), ACL_HIFLOAT8, {2, 8})), 0);
  EXPECT_EQ(codes_[0], 0x6E);

  EXPECT_TRUE(fails(per_token(describe(codes_.data(), ACL_INT4, {2, 8}, {}, 1)), 161002, "yOut"));
  EXPECT_TRUE(fails(per_token(describe(codes_.data(), ACL_INT8, {16})), 161002, "yOut"));
  EXPECT_TRUE(
      fails(per_token(describe(values_.data(), ACL_INT8, {2, 8})), 161002, "yOut may overlap x"));
  EXPECT_TRUE(
      fails(per_token(describe(&codes_[1], ACL_INT32, {2, 1})), 161002, "yOut must be aligned"));
  EXPECT_TRUE(fails(per_token(describe(codes_.data(), ACL_UINT8, {2, 8})), 161002, "yOut"));
}

TEST_F(DynamicQuant, ModesAndChips) {
  aclTensor* y = describe(codes_.data(), ACL_INT8, {2, 8});
  ASSERT_EQ(v3(y, "pertensor", scales({1}), scales({1}, 1), false), 0);
  EXPECT_FLOAT_EQ(scales_[0], 21.0f / 255);
  EXPECT_NEAR(scales_[1], -43, 1e-4);
  EXPECT_TRUE(fails(v3(y, "perchannel", scales({2}), nullptr, true), 161002, "scaleOut"));
  EXPECT_TRUE(fails(v3(y, "pertoken", scales({2}), nullptr, false), 161002, "offsetOut"));
  EXPECT_TRUE(fails(v3(y, "rows", scales({2}), nullptr, true), 161002, "quantMode"));
  EXPECT_TRUE(fails(v3(y, nullptr, scales({2}), nullptr, true), 161001, "quantMode"));
  setenv("FOOTHILL_SOC", "ascend910b", 1);
  EXPECT_TRUE(fails(per_token(y), ACLNN_ERR_INNER, "FOOTHILL_SOC"));
  setenv("FOOTHILL_SOC", "pentium", 1);
  EXPECT_TRUE(fails(per_token(y), ACLNN_ERR_PARAM_INVALID, "FOOTHILL_SOC"));
}

TEST_F(DynamicQuant, GarbageInAGroupTableLeadsNowhere) {
  std::vector<aclFloat16> ones = halves(Floats(32, 1));
  smooth_ = describe(ones.data(), ACL_FLOAT16, {4, 8});
  for (Dims table : {Dims{1, 2, -77, 1 << 30}, Dims{1, 0, 0, 0}, Dims{INT32_MAX, -1, 5, 0}}) {
    groups_ = describe(table.data(), ACL_INT64, {4});
    codes_[0] = 0;
    ASSERT_EQ(per_token(describe(codes_.data(), ACL_INT8, {2, 8})), 0);
    EXPECT_EQ(codes_[0], 127);
  }
}

TEST_F(DynamicQuant, AnEmptyTensorNeedsNoMemory) {
  x_ = describe(nullptr, ACL_BF16, {0, 8});
  EXPECT_EQ(v3(describe(nullptr, ACL_INT8, {0, 8}), "pertoken", describe(nullptr, ACL_FLOAT, {0}),
               nullptr, true),
            0);
}

class Swiglu : public Program {
 protected:
  int v2(aclTensor* weight_scale, const char* mode, int64_t swiglu_mode,
         aclTensor* groups = nullptr) {
    const int status = aclnnDequantSwigluQuantV2GetWorkspaceSize(
        describe(x_.data(), ACL_INT32, {2, 4}), weight_scale, nullptr, nullptr, nullptr, nullptr,
        groups, true, mode, ACL_INT8, nullptr, -1, swiglu_mode, 7, 1.702, 1, y(),
        describe(scale_.data(), ACL_FLOAT, {2, 1}), &size_, &executor_);
    return status != 0 ? status : aclnnDequantSwigluQuantV2(nullptr, 0, executor_, nullptr);
  }
  aclTensor* ones(const Dims& dims) { return describe(ones_.data(), ACL_FLOAT, dims); }
  aclTensor* y() { return describe(y_.data(), ACL_INT8, {2, 2}); }

  std::vector<int32_t> x_{20, 1, -3, 2, 20, 1, -3, 2};
  Floats ones_ = Floats(4, 1);
  std::vector<int8_t> y_ = std::vector<int8_t>(4);
  Floats scale_{5, 5};
};

TEST_F(Swiglu, Dynamic) {
  int64_t count = 1;  // of the two rows
  ASSERT_EQ(v2(ones({1, 4}), "dynamic", 2, describe(&count, ACL_INT64, {1})), 0);
  EXPECT_EQ(y_, (std::vector<int8_t>{-127, 23, 0, 0}));
  EXPECT_NEAR(scale_[0], 0.110235, 1e-6);
  EXPECT_TRUE(fails(v2(nullptr, "dynamic", 0), 161001, "weightScaleOptional"));
  EXPECT_TRUE(fails(v2(ones({4}), nullptr, 0), 161001, "quantScaleOptional"));
  EXPECT_TRUE(fails(v2(ones({3}), "dynamic", 0), 161002, "weightScaleOptional"));
  setenv("FOOTHILL_SOC", "ascend910b", 1);
  EXPECT_TRUE(fails(v2(ones({4}), "dynamic", 2), 161002, "swigluMode"));
}

TEST_F(Swiglu, StaticLeavesTheScaleAlone) {
  ASSERT_EQ(
      aclnnDequantSwigluQuantGetWorkspaceSize(
          describe(x_.data(), ACL_INT32, {2, 4}), ones({4}), nullptr, nullptr, ones({1}), ones({1}),
          nullptr, true, nullptr, y(), describe(scale_.data(), ACL_FLOAT, {1}), &size_, &executor_),
      0);
  ASSERT_EQ(aclnnDequantSwigluQuant(nullptr, 0, executor_, nullptr), 0);
  EXPECT_EQ(y_, (std::vector<int8_t>{-59, 2, -59, 2}));
  EXPECT_EQ(scale_, (Floats{5, 5}));
}

TEST_F(Swiglu, AChipsBufferLimitsTheWidth) {
  setenv("FOOTHILL_SOC", "ascend950", 1);
  EXPECT_TRUE(fails(aclnnDequantSwigluQuantGetWorkspaceSize(
                        describe(nullptr, ACL_BF16, {1, 40000}), nullptr, nullptr, nullptr, nullptr,
                        nullptr, nullptr, true, "dynamic", describe(nullptr, ACL_INT8, {1, 20000}),
                        describe(nullptr, ACL_FLOAT, {1}), &size_, &executor_),
                    ACLNN_ERR_INNER_TILING_ERROR, "x may be too wide"));
}

class Foreach : public Program {
 protected:
  int expm1(const std::vector<aclTensor*>& x, const std::vector<aclTensor*>& out) {
    const int status =
        aclnnForeachExpm1GetWorkspaceSize(list_of(x), list_of(out), &size_, &executor_);
    return status != 0 ? status : aclnnForeachExpm1(nullptr, 0, executor_, nullptr);
  }
  aclTensor* x(aclDataType dtype = ACL_FLOAT) { return describe(x_.data(), dtype, {3}); }
  aclTensor* out(const Dims& dims, const Dims& strides = {}) {
    return describe(out_.data(), ACL_FLOAT, dims, strides);
  }

  Floats x_{0, -100, 0};
  Floats out_ = Floats(6, 7);
};

TEST_F(Foreach, FillsTheLeadingElementsOfALargerOutput) {
  ASSERT_EQ(expm1({x()}, {out({3, 2}, {1, 3})}), 0);
  EXPECT_EQ(out_, (Floats{0, 0, 7, -1, 7, 7}));
  ASSERT_EQ(expm1({x()}, {out({2, 3})}), 0);
  EXPECT_EQ(out_, (Floats{0, -1, 0, -1, 7, 7}));
}

TEST_F(Foreach, Refusals) {
  EXPECT_TRUE(fails(expm1({x()}, {out({2})}), 561002, "out"));
  EXPECT_TRUE(fails(expm1({}, {}), 561002, "x"));
  EXPECT_TRUE(fails(expm1({x(), x()}, {out({3})}), 561002, "out"));
  EXPECT_TRUE(fails(expm1({x(), x(ACL_BF16)}, {out({3}), out({3})}), 561002, "x"));
  EXPECT_TRUE(fails(expm1({x()}, {out(Dims(9, 1))}), 561002, "out"));
  EXPECT_TRUE(fails(expm1({x(ACL_FLOAT16)}, {out({3})}), 161002, "out"));
  EXPECT_TRUE(fails(expm1({nullptr}, {out({3})}), 161001, "x[0]"));
  EXPECT_EQ(out_, Floats(6, 7));
}

using LaPreprocess = Program;

TEST_F(LaPreprocess, TakesTheFormatsOfPlugins) {
  std::vector<aclFloat16> x{1, 2};
  std::vector<aclFloat16> y(12, 9);
  aclTensor* q = describe(x.data(), ACL_FLOAT16, {1, 1, 2, 1}, {}, 0, ACL_FORMAT_NCHW);
  const auto prepare = [&](int64_t align_len) {
    const auto out = [&](int64_t offset) {
      return describe(y.data(), ACL_FLOAT16, {1, 2, 2, 1}, {}, offset);
    };
    return aclnnLaPreprocessGetWorkspaceSize(q, q, q, align_len, out(0), out(4), out(8), &size_,
                                             &executor_);
  };
  EXPECT_TRUE(fails(prepare(0), 161002, "alignLen"));
  EXPECT_TRUE(fails(prepare(4), 161002, "outQuery"));
  ASSERT_EQ(prepare(2), 0);
  ASSERT_EQ(aclnnLaPreprocess(nullptr, 0, executor_, nullptr), 0);
  EXPECT_EQ(y, (std::vector<aclFloat16>{1, 0, 2, 0, 1, 0, 2, 0, 1, 0, 2, 0}));
}

}  // namespace
}  // namespace foothill::testing
