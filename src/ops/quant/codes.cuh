// Reading quantized values on a GPU.
#pragma once

#include "cuda/vec.cuh"
#include "numerics/decoders.h"

namespace foothill::cuda {

// Decodes N codes of a dense tensor from code `first` on, where `left` remain in their row.
template <int N, class Extent>
FOOTHILL_LANE Vec<float, N> load_codes(const std::byte* base, DType format, int64_t first,
                                       int64_t left) {
  Vec<float, N> values;
  visit_decoder(format, [&](auto decode) {
    constexpr int kBits = decltype(decode)::kBits;
    constexpr int kPerByte = 8 / kBits;
    const auto bytes =
        load<std::uint8_t, N / kPerByte>(base, first / kPerByte, Extent(left / kPerByte));
    values =
        make_vec<N>([&](int i) { return decode(bytes[i / kPerByte] >> i % kPerByte * kBits); });
  });
  return values;
}

}  // namespace foothill::cuda
