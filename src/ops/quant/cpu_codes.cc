#include "ops/quant/cpu_codes.h"

#include "cpu/pairs.h"
#include "numerics/decoders.h"

FOOTHILL_BEGIN_TARGET
namespace quant {

const float* CodeReader::read(int64_t begin, int64_t n) {
  const int per_element = Encoding{format_}.codes_per_element();
  const auto* bytes = codes_.read<std::uint8_t>(begin / per_element, n / per_element);
  auto* values = values_.get<float>(n);
  visit_decoder(format_, [=](auto decode) {
    if constexpr (decltype(decode)::kBits == 8) {
      for_each_vector(n, [=](int64_t i, auto count) {
        store(values + i, decode(load(bytes + i, count)), count);
      });
    } else {
      for_each_vector(n / 2, [=](int64_t i, auto count) {
        const I32 pair = load(bytes + i, count);
        store_pairs(values + 2 * i, {decode(pair), decode(pair >> 4)}, count);
      });
    }
  });
  return values;
}

}  // namespace quant
FOOTHILL_END_TARGET
