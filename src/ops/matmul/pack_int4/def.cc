#include <cstring>

#include "cpu/flat.h"
#include "cpu/split.h"
#include "ops/matmul/pack_int4/signature.h"

namespace foothill::ops::pack_int4 {
namespace {

using enum DType;

constexpr int kPerWord = 8;

// Returns the e2m1 code that has a float32's sign, exponent and first mantissa bit, or else 0.
constexpr std::uint32_t e2m1_code(std::uint32_t bits) {
  constexpr std::uint32_t kHalf = 0x3F000000 >> 22;  // 0.75 comes next, and then 1, 1.5, 2, ... 6
  const std::uint32_t sign = bits >> 31 << 3;
  const std::uint32_t magnitude = bits << 1 >> 23;
  if (magnitude == 0) return sign;
  if (magnitude == kHalf) return sign | 1;
  return magnitude >= kHalf + 2 && magnitude < kHalf + 8 ? sign | (magnitude - kHalf) : 0;
}

Split split_words(const Call& call) {
  return {call.output(kY).size(), kPerWord, call.executor->num_threads()};
}

void pack_words(const Call& call, int64_t first, int64_t last, const auto& code_of) {
  cpu::Reader weight(call.input(kWeight));
  cpu::Writer y(call.output(kY));
  cpu::for_each_tile(first, last, 512, [&](int64_t begin, int64_t n) {
    const void* tile = weight.read(kPerWord * begin, kPerWord * n);
    y.write<std::uint32_t>(begin, n, [&](std::uint32_t* words) {
      for (int64_t i = 0; i < n; ++i) {
        std::array<std::uint32_t, kPerWord> bits;
        std::memcpy(bits.data(), static_cast<const std::byte*>(tile) + i * sizeof bits,
                    sizeof bits);
        std::uint32_t word = 0;
        for (int j = 0; j < kPerWord; ++j) word |= code_of(bits[j]) << 4 * j;
        words[i] = word;
      }
    });
  });
}

void run_on_cpu(const Call& call) {
  parallel_for(*call.executor, split_words(call), [&](int64_t first, int64_t last) {
    if (call.dtype(kWeight) == kFloat32) return pack_words(call, first, last, e2m1_code);
    pack_words(call, first, last, [](std::uint32_t bits) { return bits & 15; });
  });
}

void infer(Call& call) {
  const Shape& weight = call.shape(kWeight);
  call.require(divisible(weight[-1], kPerWord), "weight",
               "must have a multiple of 8 columns, got shape ", weight);
  call.require(!call.on(kAscend910s) || weight.rank() != 3, "weight", "must have rank 2 on ",
               call.soc, ", got shape ", weight);
  call.yield(kY, weight.with(-1, call.divided(weight[-1], kPerWord)));
}

}  // namespace

Implementation implementation() {
  const auto rows = [](DTypes weight) {
    return dtype_rows<Types>({{.weight = weight, .y = kInt32}});
  };
  return {
      .rows = rows({kInt32, kFloat32}),
      .profiles = {{kAscend910s, rows(kInt32)}, {Soc::kAscend950}},
      .other_chips_unknown = true,
      .infer = infer,
      .chip_result = always_exact,
      .explain_cpu = [](const Call& call) -> Notes {
        return {{"work", describe(split_words(call), "word")}};
      },
      .run_on_cpu = run_on_cpu,
  };
}

}  // namespace foothill::ops::pack_int4
