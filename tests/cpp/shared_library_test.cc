// A program that sees only the public headers and the shared library.
#include <foothill/foothill.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <string>

namespace foothill {
namespace {

TEST(SharedLibrary, HasTheVersionOfItsHeaders) {
  EXPECT_EQ(version(), std::to_string(FOOTHILL_VERSION_MAJOR) + "." +
                           std::to_string(FOOTHILL_VERSION_MINOR) + "." +
                           std::to_string(FOOTHILL_VERSION_PATCH));
}

TEST(SharedLibrary, RunsAnOperator) {
  const std::array<std::int8_t, 2> values = {3, -4};
  const Tensor weight = pack_weight(Tensor(values.data(), DType::kInt8, {2, 1}));
  const Tensor y = quant_matmul(Tensor(values.data(), DType::kInt8, {1, 2}), weight);
  EXPECT_EQ(y.shape(), Shape({1}).followed_by(1));
  EXPECT_EQ(*y.data<std::int32_t>(), 25);
}

TEST(SharedLibrary, ThrowsErrorsThatTheCallerCanCatch) {
  EXPECT_THROW(swiglu(Tensor::empty(DType::kFloat32, {3})), Error);
  const float one = 1;
  const Tensor repeated(&one, DType::kFloat32, {std::int64_t{1} << 50, 2}, {0, 0});
  EXPECT_THROW(swiglu(repeated), OutOfMemory);
}

TEST(SharedLibrary, HasTheHelpersOfTheHandWrittenHeaders) {
  set_num_threads(get_num_threads());
  set_isa(get_isa());
  EXPECT_EQ(name_of(available_isas().front()), "portable");
  EXPECT_EQ(dtype_from_name(name_of(DType::kInt4)), dtype_from_code(29));
  EXPECT_EQ(bits_of(storage_of(DType::kInt4)), 8);
}

}  // namespace
}  // namespace foothill
