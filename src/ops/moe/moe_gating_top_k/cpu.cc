#include <optional>
#include <vector>

#include "cpu/stages.h"
#include "cpu/sum.h"
#include "ops/moe/moe_gating_top_k/lanes.h"

FOOTHILL_BEGIN_TARGET
namespace moe_gating_top_k {
namespace {

using namespace ops::moe_gating_top_k;

// Holds the keys of some candidates, and gives up the best of them one at a time. A candidate that
// is out of the running has kLowestKey, and so has the padding that fills the last vector.
class Candidates {
 public:
  explicit Candidates(int64_t count) : keys_(round_up(count, kLanes), kLowestKey) {}

  int32_t* keys() { return keys_.data(); }

  // Returns the first candidate with the highest key, and puts it out of the running.
  int32_t take_best() {
    int32_t* const keys = keys_.data();
    I32 highest = kLowestKey;
    for (int64_t i = 0; i < std::ssize(keys_); i += kLanes) {
      highest = max(highest, load(keys + i, Full()));
    }
    const int32_t best = max_of_lanes(highest);
    int32_t place = 0;
    while (!any(load(keys + place, Full()) == best)) place += kLanes;
    while (keys[place] != best) ++place;
    keys[place] = kLowestKey;
    return place;
  }

 private:
  std::vector<int32_t> keys_;
};

FOOTHILL_LOOP BestTwo best_two_of(const int32_t* keys, int64_t n) {
  BestTwo lanes{kLowestKey, kLowestKey};
  for_each_vector(n, [&](int64_t i, auto count) {
    lanes = lanes.with(first(count, load(keys + i, count), kLowestKey));
  });
  const int32_t best = max_of_lanes(lanes.best);
  const Mask has_best = lanes.best == best;
  const bool is_tied = sum_of_lanes(select(has_best, I32(1), I32(0))) > 1;
  return {best, is_tied ? best : max_of_lanes(select(has_best, lanes.second, lanes.best))};
}

FOOTHILL_LOOP void softmax(const float* x, int64_t n, float* scores) {
  I32 highest = kLowestKey;
  for_each_vector(n, [&](int64_t i, auto count) {
    highest = max(highest, first(count, rank_key(load(x + i, count)), kLowestKey));
  });
  const F32 largest = value_of(max_of_lanes(highest));
  const float total = sum_of_chunk(n, [=](int64_t i, auto count, F32 sums) {
    const F32 power = exp(load(x + i, count) - largest);
    store(scores + i, power, count);
    return sums + power;
  });
  for_each_vector(
      n, [=](int64_t i, auto count) { store(scores + i, load(scores + i, count) / total, count); });
}

// Routes tokens on one thread.
class Router {
 public:
  explicit Router(const Call& call)
      : problem_(call),
        x_(call.input(kX)),
        bias_(reader_of(call.input_if_any(kBias))),
        y_(call.output(kY)),
        expert_idx_(call.output(kExpertIdx)),
        scores_(problem_.experts),
        chosen_scores_(problem_.k),
        experts_(problem_.experts),
        groups_(problem_.groups) {
    if (call.attr<bool>(kOutputScores)) all_scores_.emplace(call.output(kScores));
    if (bias_) biases_ = read_floats(*bias_, 0, wide_bias_);
  }

  void route(int64_t token) {
    score(token);
    rank_experts();
    if (problem_.drops_groups()) drop_groups();
    choose(token);
  }

 private:
  const float* read_floats(Reader& reader, int64_t row, Buffer& buffer) const {
    const int64_t n = problem_.experts;
    return widen({reader.read(row * n, n), reader.dtype(), n}, buffer);
  }

  void score(int64_t token) {
    const int64_t n = problem_.experts;
    const float* x = read_floats(x_, token, wide_x_);
    float* scores = scores_.data();
    if (problem_.scoring == Scoring::kSoftmax) {
      softmax(x, n, scores);
    } else {
      for_each_vector(n, [=](int64_t i, auto count) {
        store(scores + i, sigmoid_score(load(x + i, count)), count);
      });
    }
    if (all_scores_) all_scores_->scatter(token * n, n, scores);
  }

  void rank_experts() {
    const Columns bias{biases_};
    for_each_vector(problem_.experts,
                    [=, scores = scores_.data(), keys = experts_.keys()](int64_t i, auto count) {
                      store(keys + i, rank_key(load(scores + i, count) + bias.at(i, count)), count);
                    });
  }

  // Puts the experts of all but the best groups out of the running.
  void drop_groups() {
    const int64_t size = problem_.group_size;
    for (int group = 0; group < problem_.groups; ++group) {
      const BestTwo two = best_two_of(experts_.keys() + group * size, size);
      store(groups_.keys() + group, two.group_key(problem_.group_ranking), Partial{1});
    }
    for (int kept = 0; kept < problem_.kept_groups; ++kept) groups_.take_best();
    for (int group = 0; group < problem_.groups; ++group) {
      const bool was_taken = groups_.keys()[group] == kLowestKey;
      if (!was_taken) std::fill_n(experts_.keys() + group * size, size, kLowestKey);
    }
  }

  void choose(int64_t token) {
    const int64_t k = problem_.k;
    float* scores = chosen_scores_.data();
    float total = 0;
    expert_idx_.write<int32_t>(token * k, k, [&](int32_t* chosen) {
      for (int64_t j = 0; j < k; ++j) {
        const int32_t expert = experts_.take_best();
        chosen[j] = expert;
        scores[j] = scores_[expert];
        total += scores[j];
      }
    });
    visit_float(y_.dtype(), [&]<class T>(T) {
      y_.write<T>(token * k, k, [&](T* y) {
        for_each_vector(k, [&](int64_t j, auto count) {
          store(y + j, weight_of(load(scores + j, count), total, problem_), count);
        });
      });
    });
  }

  Problem problem_;
  Reader x_;
  std::optional<Reader> bias_;
  Writer y_;
  Writer expert_idx_;
  std::optional<Flat> all_scores_;
  Buffer wide_x_;
  Buffer wide_bias_;
  const float* biases_ = nullptr;
  std::vector<float> scores_;
  std::vector<float> chosen_scores_;
  Candidates experts_;
  Candidates groups_;
};

}  // namespace

void run(const Call& call) {
  parallel_for(*call.executor, split_of(call), [&](int64_t first, int64_t last) {
    Router router(call);
    for (int64_t token = first; token < last; ++token) router.route(token);
  });
}

}  // namespace moe_gating_top_k
FOOTHILL_END_TARGET
