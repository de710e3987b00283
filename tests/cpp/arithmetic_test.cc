// The error bounds, and the proofs behind the two shortcuts for division.
#include <algorithm>
#include <bit>
#include <cmath>
#include <iostream>
#include <numbers>
#include <numeric>

#include "numerics/exp.h"
#include "numerics/scaling.h"
#include "ops/activation/lanes.h"
#include "support.h"

namespace foothill::testing {
namespace {

// Calls visit(inputs) on every `stride`-th float32, a batch at a time.
template <class Visitor>
void sweep_floats(std::uint64_t stride, const Visitor& visit) {
  std::vector<float> inputs;
  for (std::uint64_t bits = 0; bits >> 32 == 0; inputs.clear()) {
    for (; bits >> 32 == 0 && inputs.size() < 65536; bits += stride) {
      inputs.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
    }
    visit(inputs);
  }
}

// In ulps from the correctly rounded result. Zeros, infinities and NaN must match.
void check_expm1(std::uint64_t stride) {
  std::int64_t worst = 0;
  sweep_floats(stride, [&](const std::vector<float>& x) {
    const Tensor y = foreach_expm1({Tensor(x.data(), kFloat32, {std::ssize(x)})})[0];
    for (std::size_t i = 0; i < x.size(); ++i) {
      const float got = y.data<float>()[i];
      const auto want = static_cast<float>(std::expm1(static_cast<double>(x[i])));
      const std::int64_t ulps = std::abs(std::int64_t{std::bit_cast<std::int32_t>(got)} -
                                         std::bit_cast<std::int32_t>(want));
      if (ulps == 0 || (std::isnan(got) && std::isnan(want))) continue;
      ASSERT_TRUE(std::isfinite(got) && std::isfinite(want) && want != 0) << x[i];
      worst = std::max(worst, ulps);
    }
  });
  std::cout << "expm1: at worst " << worst << " ulp\n";
  EXPECT_LE(worst, 1);
}

void check_sigmoid(std::uint64_t stride) {
  double worst = 0;
  sweep_floats(stride, [&](const std::vector<float>& inputs) {
    for (const float x : inputs) {
      const float got = portable::sigmoid_denominator(x);
      const double want = 1 + std::exp(-static_cast<double>(x));
      if (want < portable::kLargest) {
        ASSERT_TRUE(std::isfinite(got)) << x;
        worst = std::max(worst, std::abs(got / want - 1));
      } else {
        ASSERT_TRUE(std::isnan(x) ? std::isnan(got) : std::isinf(got)) << x;
      }
    }
  });
  std::cout << "sigmoid: relative error at worst " << worst << '\n';
  EXPECT_LT(worst, 5e-7);
}

void check_exp(std::uint64_t stride) {
  std::int64_t worst = 0;
  sweep_floats(stride, [&](const std::vector<float>& inputs) {
    for (const float x : inputs) {
      const float got = portable::exp(x);
      const auto want = static_cast<float>(std::exp(static_cast<double>(x)));
      ASSERT_TRUE(std::isnan(got) == std::isnan(want) && std::isinf(got) == std::isinf(want)) << x;
      if (std::isnan(want)) continue;
      worst = std::max<std::int64_t>(
          worst, std::abs(std::bit_cast<std::int32_t>(got) - std::bit_cast<std::int32_t>(want)));
    }
  });
  std::cout << "exp: at worst " << worst << " ulp\n";
  EXPECT_LE(worst, 1);
}

// Returns the distribution function and the density of an activation.
std::pair<double, double> exact_distribution(GateActivation function, double x) {
  if (function == GateActivation::kGelu) {
    return {std::erfc(-x / std::numbers::sqrt2) / 2,
            std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi)};
  }
  const bool cubic = function == GateActivation::kGeluTanh;
  const double linear = cubic                               ? std::sqrt(8 / std::numbers::pi)
                        : function == GateActivation::kSilu ? 1
                                                            : 1.702;
  const double square = cubic ? 0.044715 * x * x : 0;
  const double e = std::exp(linear * x * (1 + square));
  const double cdf = 1 / (1 + 1 / e);
  return {cdf, linear * (1 + 3 * square) * cdf / (1 + e)};
}

// A value's error is relative, after 1e-42 is allowed for subnormal factors. A slope's is absolute.
void check_activation(GateActivation function, std::uint64_t stride) {
  double body = 0;
  double tail = 0;
  double slope = 0;
  sweep_floats(stride, [&](const std::vector<float>& inputs) {
    for (const float x : inputs) {
      if (!std::isfinite(x)) continue;
      const auto got = portable::activation::visit_function(function, [=](auto f) { return f(x); });
      ASSERT_TRUE(std::isfinite(got.value) && std::isfinite(got.slope)) << x;
      const auto [cdf, pdf] = exact_distribution(function, x);
      const double error = std::abs(got.value - x * cdf) - 1e-42;
      double& worst = x >= -2 ? body : tail;
      if (error > 0) worst = std::max(worst, error / std::abs(x * cdf));
      slope = std::max(slope, std::abs(got.slope - (cdf + x * pdf)));
    }
  });
  std::cout << "activation " << static_cast<int>(function) << ": at worst " << body
            << " from -2 up, " << tail << " below, and " << slope << " in the slope\n";
  EXPECT_LT(body, 1e-6);
  const bool rounds_exponent =
      function == GateActivation::kGeluTanh || function == GateActivation::kFastGelu;
  EXPECT_LT(tail, rounds_exponent ? 2e-5 : 1e-6);
  EXPECT_LT(slope, 4e-7);
}

void check_activations(std::uint64_t stride) {
  for (const GateActivation function : {GateActivation::kSilu, GateActivation::kGelu,
                                        GateActivation::kGeluTanh, GateActivation::kFastGelu}) {
    check_activation(function, stride);
  }
}

TEST(Accuracy, Activations) { check_activations(8191); }
TEST(Accuracy, Exp) { check_exp(1021); }
TEST(Accuracy, Expm1) {
  for_each_isa([] { check_expm1(1021); });
}
TEST(Accuracy, Sigmoid) { check_sigmoid(1021); }

// All 2^32 inputs take minutes.
TEST(Accuracy, DISABLED_EveryEleventhActivation) { check_activations(11); }
TEST(Accuracy, DISABLED_EveryExp) { check_exp(1); }
TEST(Accuracy, DISABLED_EveryExpm1) { check_expm1(1); }
TEST(Accuracy, DISABLED_EverySigmoid) { check_sigmoid(1); }

// Before its last rounding a Divisor's quotient is within 2^-22 ulp of v / s, so only a quotient
// that close to a tie can go wrong. With 24-bit significands, and the tie a 25-bit odd m, those are
// the solutions of m s = v 2^k + d with |d| <= 8.
TEST(Divisor, RoundsEveryHardCaseCorrectly) {
  std::int64_t cases = 0;
  for (std::int64_t s = 1 << 23; s < 1 << 24; ++s) {
    const int zeros = std::countr_zero(static_cast<std::uint64_t>(s));
    const auto odd = static_cast<std::uint64_t>(s >> zeros);
    std::uint64_t inverse = odd;  // modulo 2^48, by Newton's iteration
    for (int step = 0; step < 4; ++step) inverse *= 2 - odd * inverse;
    const portable::Divisor divisor(static_cast<float>(s));
    for (std::int64_t d = -8; d <= 8; ++d) {
      if (d == 0 || std::countr_zero(static_cast<std::uint64_t>(d)) != zeros) continue;
      const std::int64_t period = (1 << 24) >> zeros;
      const auto first = static_cast<std::int64_t>(inverse * (d >> zeros) & (period - 1));
      for (std::int64_t m = (1 << 24) + first; m < 1 << 25; m += period) {
        const auto v = static_cast<float>((m * s - d) >> 24);  // inexact if there is no such v
        ASSERT_EQ(divisor.divide(v), v / static_cast<float>(s)) << v << " / " << s;
        ++cases;
      }
    }
  }
  EXPECT_GT(cases, 1 << 24);
}

float decode(std::uint16_t bits, DType dtype) {
  const int mantissa = dtype == kFloat16 ? 10 : 7;
  const int bias = dtype == kFloat16 ? 15 : 127;
  const int exponent = (bits & 0x7FFF) >> mantissa;
  const int significand = (bits & ((1 << mantissa) - 1)) + (exponent > 0 ? 1 << mantissa : 0);
  return std::ldexp(static_cast<float>(bits >> 15 ? -significand : significand),
                    std::max(exponent, 1) - bias - mantissa);
}

// Unsmoothed int8 multiplies where the definition divides. Here is every significand of the largest
// value, with every value in the ten binades below it; smaller ones all give 0.
TEST(Int8Factor, GivesTheCodesOfADivision) {
  for (const DType dtype : {kFloat16, kBFloat16}) {
    const int binade = dtype == kFloat16 ? 1024 : 128;
    for (int high = 0x4000; high < 0x4000 + binade; ++high) {
      std::vector<std::uint16_t> row(std::size_t{10} * binade);
      std::iota(row.rbegin(), row.rend(), high + 1 - row.size());
      if (high % 2 != 0) std::ranges::for_each(row, [](std::uint16_t& bits) { bits |= 0x8000; });
      const float scale = std::abs(decode(row[0], dtype)) * (1.0f / 127);
      std::vector<std::int8_t> expected(row.size());
      std::ranges::transform(row, expected.begin(), [&](std::uint16_t bits) {
        return static_cast<std::int8_t>(std::nearbyint(decode(bits, dtype) / scale));
      });
      for_each_isa([&] {
        const Tensor y = dynamic_quant(Tensor(row.data(), dtype, {1, std::ssize(row)})).y;
        ASSERT_EQ(values_of<std::int8_t>(y), expected) << high;
      });
    }
  }
}

}  // namespace
}  // namespace foothill::testing
