// The decoders and exp, on every instruction set.
#include <cmath>
#include <numeric>

#include "cpu/dispatch.h"
#include "numerics/encoders.h"
#include "numerics/exp.h"
#include "samples.h"
#include "support.h"

namespace foothill {
FOOTHILL_CPU_KERNEL(probe, decode, DType, const int32_t*, int64_t, float*)
FOOTHILL_CPU_KERNEL(probe, exponentiate, const float*, int64_t, float*)
}  // namespace foothill

namespace foothill::testing {
namespace {

// Returns the value of each code, with noise in the bits above it.
Floats decoded(DType dtype) {
  Words codes(1 << bits_of(dtype));
  std::iota(codes.begin(), codes.end(), -0x500);
  Floats values(codes.size());
  cpu::probe::decode()(dtype, codes.data(), std::ssize(codes), values.data());
  return values;
}

// The encoders are checked against an oracle in tests/python, and one value has one code.
TEST(Decoders, GiveTheValueThatEncodesAsTheCode) {
  for_each_isa([] {
    for (const auto& [dtype, finite] : {std::pair{kInt8, 256},
                                        {kInt4, 16},
                                        {kFloat8E4M3FN, 254},
                                        {kFloat8E5M2, 248},
                                        {kHiFloat8, 253},
                                        {kFloat4E2M1, 16},
                                        {kFloat4E1M2, 16}}) {
      const Floats values = decoded(dtype);
      EXPECT_EQ(std::ranges::count_if(values, [](float v) { return std::isfinite(v); }), finite);
      portable::visit_encoder({dtype}, [&, type = dtype](auto encoder) {
        for (int code = 0; code < std::ssize(values); ++code) {
          if (!std::isfinite(values[code])) continue;
          EXPECT_EQ(encoder(values[code]) & (values.size() - 1), code) << text(type);
        }
      });
    }
  });
}

TEST(Decoders, GiveTheFormatsOwnValues) {
  constexpr float kInfinite = std::numeric_limits<float>::infinity();
  const auto at = [](DType dtype, std::initializer_list<int> codes) {
    Floats values;
    for (const int code : codes) values.push_back(decoded(dtype)[code]);
    return values;
  };
  for_each_isa([&] {
    EXPECT_EQ(at(kInt4, {7, 8, 15}), (Floats{7, -8, -1}));
    EXPECT_EQ(at(kFloat8E4M3FN, {0x01, 0x07, 0x39, 0x78, 0xFE}),
              (Floats{0x1p-9, 0x7p-9, 1.125, 256, -448}));
    EXPECT_EQ(at(kFloat8E5M2, {0x01, 0x3D, 0x7B, 0x7C, 0xFC}),
              (Floats{0x1p-16, 1.25, 57344, kInfinite, -kInfinite}));
    EXPECT_EQ(
        at(kHiFloat8, {0x01, 0x07, 0x09, 0x18, 0x2F, 0x30, 0x41, 0x50, 0x61, 0x7E, 0xEE, 0xEF}),
        (Floats{0x1p-22, 0x1p-16, 1.125, 0.5, 15, 0.25, 20, 0x1p-4, 384, 0x1p-15, -32768,
                -kInfinite}));
    EXPECT_EQ(at(kFloat4E2M1, {1, 2, 3, 4, 5, 6, 7, 9}), (Floats{0.5, 1, 1.5, 2, 3, 4, 6, -0.5}));
    EXPECT_EQ(at(kFloat4E1M2, {1, 3, 4, 7, 15}), (Floats{0.25, 0.75, 1, 1.75, -1.75}));
    for (const auto& [dtype, code] :
         {std::pair{kFloat8E4M3FN, 0x7F}, {kFloat8E5M2, 0x7D}, {kHiFloat8, 0x80}}) {
      EXPECT_TRUE(std::isnan(decoded(dtype)[code]));
    }
  });
}

TEST(Exp, HasTheSameBitsOnEveryInstructionSet) {
  for (const Tensor& x : {wild(kFloat32, {10007}), moderate(kFloat32, {10007}, 7)}) {
    Floats expected = values_of<float>(x);
    for (float& value : expected) value = portable::exp(value);
    const Tensor y = Tensor::empty(kFloat32, x.shape());
    for_each_isa([&] {
      cpu::probe::exponentiate()(x.data<float>(), x.size(), y.data<float>());
      EXPECT_EQ(digest({y}), digest({tensor_of(kFloat32, x.shape(), expected)}));
    });
  }
}

}  // namespace
}  // namespace foothill::testing
