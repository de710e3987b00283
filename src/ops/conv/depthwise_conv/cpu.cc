// The patches of a few places are gathered in the first-level cache, and then multiplied with the
// weight a vector of channels at a time.
#include "cpu/vectors.h"
#include "ops/conv/depthwise_conv/plan.h"
#include "ops/conv/patches.h"

FOOTHILL_BEGIN_TARGET
namespace depthwise_conv {
namespace {

using namespace ops::depthwise_conv;

constexpr int64_t kPatchBytes = 16 << 10;

struct Filter {
  const std::int8_t* weight;  // [taps][channels]
  const int32_t* bias;        // may be null
  int64_t taps;
  int64_t channels;

  // Makes the sums of `count` patches, kPlaces at a time and what is left by halves.
  template <int kPlaces = 4>
  FOOTHILL_LOOP void apply(const std::int8_t* patches, int64_t count, int32_t* y) const {
    const int64_t depth = taps * channels;
    for (; count >= kPlaces;
         count -= kPlaces, patches += kPlaces * depth, y += kPlaces * channels) {
      for_each_vector(channels, [=, *this](int64_t c, auto lanes) {
        I32 sums[kPlaces];
        unrolled<kPlaces>([&](int p) { sums[p] = bias ? load(bias + c, lanes) : I32(0); });
        for (int64_t i = c; i < depth; i += channels) {
          const I32 w = load(weight + i, lanes);
          unrolled<kPlaces>([&](int p) {
            sums[p] = wrapping_add(sums[p], load(patches + p * depth + i, lanes) * w);
          });
        }
        unrolled<kPlaces>([&](int p) { store(y + p * channels + c, sums[p], lanes); });
      });
    }
    if constexpr (kPlaces > 1) apply<kPlaces / 2>(patches, count, y);
  }
};

void convolve_rows(const Call& call, int64_t first, int64_t last) {
  const Shape& shape = call.output(kY).shape();
  const int64_t places = shape[2];
  const int64_t channels = shape[3];
  const int64_t depth = call.input(kWeight).size();
  cpu::Reader weight(call.input(kWeight));
  std::optional<cpu::Reader> bias = cpu::reader_of(call.input_if_any(kBias));
  const Filter filter{weight.read<std::int8_t>(0, depth),
                      bias ? bias->read<int32_t>(0, channels) : nullptr, depth / channels,
                      channels};

  ops::conv::Patches source(call.input(kX), window_of(call), shape[1]);
  cpu::Writer out(call.output(kY));
  cpu::Buffer buffer;
  const int64_t most = std::min(places, round_up(ceil_div(kPatchBytes, depth), 4));
  auto* patches = buffer.get<std::int8_t>(most * depth);
  for (int64_t row = first; row < last; ++row) {
    cpu::for_each_tile(0, places, most, [&](int64_t place, int64_t count) {
      source.gather(row, place, count, patches);
      out.write<int32_t>((row * places + place) * channels, count * channels,
                         [&](int32_t* y) { filter.apply(patches, count, y); });
    });
  }
}

}  // namespace

void run(const Call& call) {
  if (call.output(kY).size() == 0) return;
  parallel_for(*call.executor, split_of(call),
               [&](int64_t first, int64_t last) { convolve_rows(call, first, last); });
}

}  // namespace depthwise_conv
FOOTHILL_END_TARGET
