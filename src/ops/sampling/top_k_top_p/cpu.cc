#include <cmath>
#include <optional>

#include "ops/sampling/top_k_top_p/cpu_select.h"
#include "ops/sampling/top_k_top_p/lanes.h"
#include "ops/sampling/top_k_top_p/plan.h"

FOOTHILL_BEGIN_TARGET
namespace top_k_top_p {
namespace {

using namespace ops::top_k_top_p;

float float_at(const Flat& tensor, int64_t index) {
  return visit_floats(tensor.address(index), tensor.dtype(),
                      [](const auto* value) { return first_lane(load(value, Partial{1})); });
}

// Masks rows on one thread.
class Masker {
 public:
  explicit Masker(const Call& call)
      : width_(call.shape(kLogits)[1]), logits_(call.input(kLogits)), y_(call.output(kY)) {
    if (call.has(kK)) k_.emplace(call.input(kK));
    if (call.has(kP)) p_.emplace(call.input(kP));
  }

  template <class T>
  void mask(int64_t row) {
    const T* logits = logits_.read<T>(row * width_, width_);
    int32_t* keys = keys_.get<int32_t>(width_);
    for_each_vector(width_, [=](int64_t i, auto count) {
      store(keys + i, rank_key(load(logits + i, count)), count);
    });
    const Cut cut = cut_of(row, keys);
    y_.write<T>(row * width_, width_, [&](T* y) { apply(cut, logits, y); });
  }

 private:
  // Overwrites the row's keys with those that are still in the running.
  Cut cut_of(int64_t row, int32_t* keys) {
    KeySpan left(keys, width_);
    Cut cut;
    if (const int64_t k = k_ ? std::max<int64_t>(k_->integer_at(row), 1) : width_; k < width_) {
      if (8 * k + 64 < width_) left = keep_within({kHighestKey, bound_on(k, left)}, left, keys);
      cut.key = kth_largest(k, left);
      left = keep_within({kHighestKey, cut.key}, left, keys);
    }
    return p_ ? nucleus(float_at(*p_, row), left).value_or(cut) : cut;
  }

  int32_t kth_largest(int64_t k, KeySpan keys) {
    const auto one = [](I32 /*key*/) { return F32(1.0f); };
    return selector_.cut(keys, one, [=](int64_t total) { return total - k; }).key;
  }

  // Returns a key that at least k reach, and seldom many more. The keys are dealt into about 4 * k
  // hands, and each of the k hands with the best cards has one that reaches it.
  int32_t bound_on(int64_t k, KeySpan keys) {
    const int64_t hands = round_up(4 * k, 64);
    int32_t* best = hands_.get<int32_t>(hands);
    std::fill_n(best, hands, kLowestKey);
    for_each_periodic(width_, hands, [=](int64_t i, int64_t hand, auto count) {
      store(best + hand, max(load(best + hand, count), load(keys.data() + i, count)), count);
    });
    return kth_largest(k, KeySpan(best, hands));
  }

  // Returns top-p's cut, unless the softmax is NaN.
  std::optional<Cut> nucleus(float p, KeySpan keys) {
    const float largest = first_lane(value_of(range_of(keys).high));
    if (!std::isfinite(largest)) return std::nullopt;
    return selector_.cut(
        keys, [=](I32 key) { return mass_of(key, largest); },
        [=](int64_t total) { return droppable_mass(p, total); });
  }

  template <class T>
  void apply(Cut cut, const T* logits, T* y) const {
    for_each_vector(width_, [&](int64_t i, auto count) {
      const F32 v = load(logits + i, count);
      const I32 key = rank_key(v);
      store(y + i, select(key < cut.key, -kInfinity, v), count);
      if (cut.ties == 0 || !any(key == cut.key)) return;
      int32_t lanes[kLanes];
      store(lanes, first(count, key, kLowestKey), Full());
      for (int64_t lane = 0; lane < kLanes && cut.ties > 0; ++lane) {
        if (lanes[lane] != cut.key) continue;
        store(y + i + lane, F32(-kInfinity), Partial{1});
        --cut.ties;
      }
    });
  }

  int64_t width_;
  Reader logits_;
  Writer y_;
  std::optional<Flat> k_;
  std::optional<Flat> p_;
  Buffer keys_;
  Buffer hands_;
  Selector selector_;
};

}  // namespace

// This check is among the kernels because only they can read 16-bit floats.
void check_p(const Call& call) {
  const Flat p(call.input(kP));
  for (int64_t row = 0; row < call.input(kP).size(); ++row) {
    const double value = float_at(p, row);
    call.require(value >= 0 && value <= 1, "p", "must be from 0 to 1, got ", value, " at entry ",
                 row);
  }
}

void run(const Call& call) {
  parallel_for(*call.executor, split_of(call), [&](int64_t first, int64_t last) {
    Masker masker(call);
    visit_float(call.dtype(kLogits), [&]<class T>(T) {
      for (int64_t row = first; row < last; ++row) masker.mask<T>(row);
    });
  });
}

}  // namespace top_k_top_p
FOOTHILL_END_TARGET
