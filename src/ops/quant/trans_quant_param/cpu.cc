#include "cpu/pairs.h"
#include "cpu/stages.h"
#include "ops/quant/trans_quant_param/lanes.h"
#include "ops/quant/trans_quant_param/signature.h"

FOOTHILL_BEGIN_TARGET
namespace trans_quant_param {

using namespace ops::trans_quant_param;

// There is a word for each channel of a layer, too few to be worth a second thread.
void run(const Call& call) {
  const bool rounds = call.attr<int64_t>(kRoundMode) == 1;
  std::array readers{reader_of(&call.input(kScale)), reader_of(call.input_if_any(kOffset))};
  Writer y(call.output(kY));
  for_each_tile(0, call.output(kY).size(), kTile, [&](int64_t begin, int64_t n) {
    const auto read = [&](int input) -> Columns {
      if (!call.has(input)) return {};
      if (call.input(input).size() == 1) return {.value = readers[input]->at<float>(0)};
      return {readers[input]->read<float>(begin, n)};
    };
    y.write<float>(begin, n, [=, scale = read(kScale), offset = read(kOffset)](float* halves) {
      for_each_vector(n, [=](int64_t i, auto count) {
        const I32 low = low_word(scale.at(i, count), rounds);
        const I32 high = high_word(offset.at(i, count));
        store_pairs(halves + 2 * i, {as_float(low), as_float(high)}, count);
      });
    });
  });
}

}  // namespace trans_quant_param
FOOTHILL_END_TARGET
