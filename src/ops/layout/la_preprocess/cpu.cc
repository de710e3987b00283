#include "core/views.h"
#include "cpu/flat.h"
#include "cpu/tile_grid.h"
#include "cpu/vectors.h"
#include "ops/layout/la_preprocess/plan.h"

FOOTHILL_BEGIN_TARGET
namespace la_preprocess {
namespace {

using namespace ops::la_preprocess;

// Below this depth it pays to gather a head's tokens before converting them.
constexpr int64_t kShortestHead = 32;

// Moves blocks of one input to its output. T is BFloat16, or int16_t for float16, whose bits are
// kept to the last NaN payload.
template <class T>
class Transposer {
 public:
  Transposer(const Plan::Part& part, const Tensor& input, const Tensor& output)
      : t_(part.transpose),
        block_(part.block),
        in_(input),
        out_(output),
        streams_(out_.streams() &&
                 (reinterpret_cast<std::intptr_t>(output.data()) | 2 * t_.depth) % kCacheLine ==
                     0) {
    if (t_.depth < kShortestHead && (t_.tokens > 2 || t_.tokens == t_.padded)) {
      by_heads_.emplace(transposed(input, -3, -2));
    }
  }

  void move(int64_t first, int64_t last) {
    if (!by_heads_ || t_.tokens != t_.padded || block_ < t_.padded) {
      for (int64_t index = first; index < last; ++index) move_block(index);
      return;
    }
    // Blocks are whole batches, with no padding between their heads.
    const int64_t size = t_.heads * t_.tokens * t_.depth;
    cpu::for_each_tile(first * size, last * size, kTile,
                       [&](int64_t begin, int64_t n) { move_gathered(begin, begin, n); });
  }

 private:
  using Out = std::conditional_t<std::is_same_v<T, BFloat16>, Float16, T>;

  void move_block(int64_t index) {
    const int64_t blocks = ceil_div(t_.padded, block_);
    const int64_t batch = index / blocks;
    const int64_t begin = index % blocks * block_;
    const int64_t end = std::min(begin + block_, t_.padded);
    const int64_t filled = std::clamp(t_.tokens, begin, end);
    int64_t next = (batch * t_.tokens + filled) * t_.heads * t_.depth;
    for (int64_t head = 0; head < t_.heads; ++head) {
      const int64_t to = (batch * t_.heads + head) * t_.padded * t_.depth;
      if (by_heads_) {
        move_gathered(((batch * t_.heads + head) * t_.tokens + begin) * t_.depth,
                      to + begin * t_.depth, (filled - begin) * t_.depth);
      } else {
        for (int64_t token = begin; token < filled; ++token) {
          move_head(((batch * t_.tokens + token) * t_.heads + head) * t_.depth,
                    to + token * t_.depth, next);
          next += t_.depth;
        }
      }
      out_.clear(to + filled * t_.depth, (end - filled) * t_.depth);
    }
  }

  FOOTHILL_LOOP static void convert(const T* x, int64_t n, Out* y) {
    for_each_vector(n, [=](int64_t i, auto count) { store(y + i, load(x + i, count), count); });
  }

  // Moves one head of one token. Meanwhile it prefetches for the next block: as much of x from
  // `ahead` on, which goes in the order of memory, and unless y is streamed, the same head there.
  FOOTHILL_LOOP void move_head(int64_t from, int64_t to, int64_t ahead) {
    cpu::for_each_tile(0, t_.depth, kTile, [&](int64_t d, int64_t n) {
      const T* x = in_.read<T>(from + d, n);
      const void* next = in_.address(ahead + d);
      out_.write<Out>(to + d, n, [&](Out* y) {
        for (int64_t line = 0; line < 2 * n; line += kCacheLine) {
          prefetch_for_later(next, line);
          if (!streams_) prefetch_for_later(y, 2 * block_ * t_.depth + line);
        }
        if (!streams_) return convert(x, n, y);
        for (int64_t i = 0; i < n; i += kLanes) store(y + i, load(x + i, Full()), Streamed());
      });
    });
  }

  void move_gathered(int64_t from, int64_t to, int64_t n) {
    if (n == 0) return;
    T* const x = buffer_.get<T>(n);
    by_heads_->gather(from, n, x);
    out_.write<Out>(to, n, [&](Out* y) { convert(x, n, y); });
  }

  Transpose t_;
  int64_t block_;
  cpu::Reader in_;
  std::optional<cpu::Flat> by_heads_;
  cpu::Writer out_;
  bool streams_;  // only if heads are whole, aligned cache lines
  cpu::Buffer buffer_;
};

template <class T>
void transpose(const Plan::Part& part, const Tensor& input, const Tensor& output, int64_t first,
               int64_t last) {
  Transposer<T>(part, input, output).move(first, last);
}

}  // namespace

void run(const Plan& plan, const Call& call) {
  const auto kernel =
      call.dtype(kQuery) == DType::kBFloat16 ? transpose<BFloat16> : transpose<std::int16_t>;
  parallel_for(*call.executor, plan.split, [&](int64_t first, int64_t last) {
    // `first` and `last` count from the start of the current part.
    for (const int i : {kQuery, kKey, kValue}) {
      const Plan::Part& part = plan.parts[i];
      if (first < part.blocks && last > 0 && part.blocks > 0) {
        kernel(part, call.input(i), call.output(i), std::max<int64_t>(first, 0),
               std::min(last, part.blocks));
      }
      first -= part.blocks;
      last -= part.blocks;
    }
  });
}

}  // namespace la_preprocess
FOOTHILL_END_TARGET
