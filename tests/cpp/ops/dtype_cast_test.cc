#include "operator_tests.h"

namespace foothill::testing::dtype_cast_test {
namespace {

void example() {
  const Tensor y =
      dtype_cast(tensor_of(kFloat32, {4}, Floats{1, 2.5, -0.3f, 9}), {.dst_type = kFloat4E2M1});
  EXPECT_EQ(values_of<std::int8_t>(y), (Bytes{0x42, 0x79}));
  EXPECT_EQ(values_of<float>(dtype_cast(y, {.src_format = CastSource::kFloat4E2M1})),
            (Floats{1, 2, -0.5, 6}));
}

void add_samples(Samples& all) {
  int turn = 0;
  for (const DType to : {kFloat32, kFloat16, kBFloat16, kFloat8E4M3FN, kFloat8E5M2, kHiFloat8,
                         kFloat4E2M1, kFloat4E1M2, kInt4}) {
    for (const Shape& shape : {Shape{0, 2}, Shape{3, 16}, Shape{3, 38}}) {
      const DType x = pick(++turn, {kFloat32, kFloat16, kBFloat16, kFloat8E4M3FN, kFloat8E5M2});
      const DtypeCastOptions bytes{.dst_type = to, .src_format = static_cast<CastSource>(turn % 4)};
      all.push_back(
          {concat("turn ", turn), call_of(wild(x, shape), DtypeCastOptions{.dst_type = to})});
      all.push_back({concat("turn ", turn, ", bytes"), call_of(wild(kUInt8, shape), bytes)});
    }
  }
}

const bool kRegistered =
    register_tests("dtype_cast", {.example = example, .add_samples = add_samples});

}  // namespace
}  // namespace foothill::testing::dtype_cast_test
