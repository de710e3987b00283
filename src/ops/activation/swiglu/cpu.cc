#include "cpu/copy.h"
#include "cpu/stages.h"
#include "ops/activation/swiglu/lanes.h"
#include "ops/activation/swiglu/plan.h"

FOOTHILL_BEGIN_TARGET
namespace swiglu {
namespace {

using namespace ops::swiglu;

template <class T>
void activate(const Call& call, const Patches& patches, int64_t first, int64_t last) {
  const int64_t width = patches.width;
  Reader gates(call.input(kX));
  Reader partners(call.input(kX));
  Writer out(call.output(kY));
  Buffer buffer;
  const auto operands = [&](const Patch& patch) -> std::array<const T*, 2> {
    const int64_t begin = patch.begin(2 * width);
    const int64_t n = patch.size();
    if (patch.rows == 1) return {gates.read<T>(begin, n), partners.read<T>(begin + width, n)};
    T* const halves = buffer.get<T>(2 * n);
    cpu::split_halves(gates.read(begin, 2 * n), patch.rows, width, sizeof(T), halves);
    return {halves, halves + n};
  };
  for (int64_t index = first; index < last; ++index) {
    const Patch patch = patches[index];
    out.write<T>(patch.begin(width), patch.size(), [&, x = operands(patch)](T* y) {
      for_each_vector(patch.size(), [=](int64_t i, auto count) {
        store(y + i, gated(load(x[0] + i, count), load(x[1] + i, count)), count);
      });
    });
  }
}

}  // namespace

void run(const Call& call) {
  const Patches patches = patches_of(call);
  parallel_for(*call.executor, patches.split(*call.executor), [&](int64_t first, int64_t last) {
    visit_float(call.dtype(kX), [&]<class T>(T) { activate<T>(call, patches, first, last); });
  });
}

}  // namespace swiglu
FOOTHILL_END_TARGET
