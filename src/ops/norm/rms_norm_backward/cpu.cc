// A thread takes whole blocks of rows. It passes over a row twice: for the mean and the block's
// part of dgamma, and then, in the cache, for dx.
#include "cpu/float_tiles.h"
#include "cpu/sum.h"
#include "ops/norm/rms_norm_backward/lanes.h"
#include "ops/norm/rms_norm_backward/plan.h"

FOOTHILL_BEGIN_TARGET
namespace rms_norm_backward {
namespace {

using namespace ops::rms_norm_backward;

// `partials` is [blocks, width].
void differentiate_blocks(const Call& call, int64_t first, int64_t last, float* partials) {
  const Problem problem(call);
  const int64_t width = problem.width;
  FloatReader grads(call.input(kDy));
  FloatReader values(call.input(kX));
  FloatReader weights(call.input(kGamma));
  const Flat rstd(call.input(kRstd));
  Writer out(call.output(kDx));
  const auto chunk_of = [&](int64_t row, int64_t column, int64_t n) {
    return [dy = grads.read(row * width + column, n), x = values.read(row * width + column, n),
            gamma = weights.read(column, n), factor = rstd.at<float>(row)](int64_t i, auto count) {
      return RmsGradient(load(dy + i, count), load(x + i, count), load(gamma + i, count), factor);
    };
  };

  std::fill(partials + first * width, partials + last * width, 0.0f);
  for (int64_t row = first * kRowsPerSum; row < std::min(last * kRowsPerSum, problem.rows); ++row) {
    float projection = 0;
    for_each_tile(0, width, kSumChunk, [&](int64_t column, int64_t n) {
      float* const dgamma = partials + row / kRowsPerSum * width + column;
      projection +=
          sum_of_chunk(n, [=, at = chunk_of(row, column, n)](int64_t i, auto count, F32 sums) {
            const RmsGradient element = at(i, count);
            store(dgamma + i, element.plus_dgamma(load(dgamma + i, count)), count);
            return element.plus_projection(sums);
          });
    });
    const float mean = projection / static_cast<float>(width);
    for_each_tile(0, width, kSumChunk, [&](int64_t column, int64_t n) {
      write_floats(out, row * width + column, n,
                   [=, at = chunk_of(row, column, n)](int64_t i, auto count) {
                     return at(i, count).dx(mean);
                   });
    });
  }
}

void add_blocks(const Call& call, const float* partials) {
  const Problem problem(call);
  Writer out(call.output(kDgamma));
  for_each_tile(0, problem.width, kTile, [&](int64_t column, int64_t n) {
    out.write<float>(column, n, [&](float* dgamma) {
      std::fill_n(dgamma, n, 0.0f);
      for (int64_t block = 0; block < problem.blocks; ++block) {
        for_each_vector(
            n, [=, part = partials + block * problem.width + column](int64_t i, auto count) {
              store(dgamma + i, load(dgamma + i, count) + load(part + i, count), count);
            });
      }
    });
  });
}

}  // namespace

void run(const Call& call) {
  const Problem problem(call);
  Buffer buffer;
  auto* partials = buffer.get<float>(problem.blocks * problem.width);
  parallel_for(*call.executor, problem.split(*call.executor), [&](int64_t first, int64_t last) {
    differentiate_blocks(call, first, last, partials);
  });
  add_blocks(call, partials);
}

}  // namespace rms_norm_backward
FOOTHILL_END_TARGET
