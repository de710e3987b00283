// Samples of the operators behind Ascend's ONNX nodes, for the CPU's plans and a GPU's alike.
#include "samples.h"
#include "support.h"

namespace foothill::testing {
namespace {

// Small multipliers, and any fields above them that are legal.
Tensor words(const Shape& shape, std::uint64_t free_bits, std::uint64_t set_bits) {
  Tensor all = wild(kUInt64, shape);
  const Tensor multipliers = moderate(kFloat32, shape, -4);
  for (int64_t i = 0; i < all.size(); ++i) {
    std::uint64_t& word = all.data<std::uint64_t>()[i];
    word = (word & free_bits) | set_bits | multipliers.data<std::uint32_t>()[i];
  }
  return all;
}

void add_channelwise(std::vector<Sample>& all, const Shape& shape, int turn) {
  const std::string name = concat("turn ", turn);
  const bool flag = turn % 2 == 0;
  const DType real = pick(turn / 2, {kFloat32, kFloat16});
  const Shape channels{turn % 3 == 0 ? 1 : shape[1]};
  const Tensor sums = moderate(kInt32, shape, 14);
  const Tensor requant = words(channels, ~std::uint64_t{0} << 32, std::uint64_t{1} << 46);

  const AscendQuantOptions quant{.dst_type = pick(turn, {kInt8, kInt16, kInt4}),
                                 .round_mode = static_cast<AscendRoundMode>(turn % 5 % 4),
                                 .sqrt_mode = flag};
  all.push_back({name, call_of(moderate(real, shape), 3.7, flag ? -3 : 0.25, quant)});
  all.push_back({name + ", wild", call_of(wild(real, shape), 3.7, 2, quant)});
  all.push_back({name, call_of(sums, flag ? words(channels, 0, 0) : wild(kFloat16, channels),
                               AscendDequantOptions{real, turn % 3 == 1, turn % 5 == 1})});
  all.push_back(
      {name, call_of(wild(kInt8, shape), 0.37, -2.5, AscendAntiQuantOptions{real, flag})});
  all.push_back({name, call_of(wild(kInt8, shape), wild(kInt8, flag ? shape : Shape{shape[-1]}),
                               AscendWeightQuantOptions{})});
  all.push_back({name, call_of(sums, requant, AscendRequantOptions{.relu_flag = flag})});
  AscendRequantS16Options pair{.dual_output = turn % 3 != 1, .relu_flag = turn % 4 == 0};
  if (flag) pair.x1 = wild(kInt16, shape);
  all.push_back({name, call_of(wild(kInt16, shape), requant, pair)});
}

}  // namespace

std::vector<Sample> node_samples() {
  std::vector<Sample> all;
  int turn = 0;
  for (const Shape& shape : {Shape{3, 37}, Shape{2, 5, 7}, Shape{2, 3, 200}, Shape{0, 3}}) {
    for (int i = 0; i < 4; ++i) add_channelwise(all, shape, turn++);
  }
  for (const int64_t channels : {0, 3, 16, 35}) {
    const Tensor x = wild(kInt8, {2, 5, 6, channels});
    all.push_back({"plain", call_of(x, Im2colOptions{.kernel_h = 2, .kernel_w = 3})});
    all.push_back({"spread", call_of(x, Im2colOptions{3, 2, 2, 1, 1, 2, 1, 2, 3, 0, -7})});
  }
  return all;
}

}  // namespace foothill::testing
