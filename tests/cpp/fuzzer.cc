// The libFuzzer target behind `make fuzz`.
#include "arbitrary_call.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  foothill::testing::try_arbitrary_call({data, size});
  return 0;
}
