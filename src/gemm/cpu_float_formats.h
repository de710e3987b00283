// The formats of weights in a float product. A format is a decoder in front of the micro-kernel:
//
//   decode(block, next, take)   calls take(k, column, F32) for each vector of one K block of one
//                               column block, and meanwhile prefetches the block `next`. It
//                               returns `take`, as std::for_each does.
//
// k and column count from the block's corner. The vectors of a column come in the order of k, and
// hold zeros past the weight's last column. Here are float32, float16 and bfloat16, and
// cpu_coded_decoder.h has the quantized formats.
#pragma once

#include "cpu/copy.h"
#include "cpu/flat.h"
#include "gemm/cpu_float_kernel.h"
#include "gemm/cpu_transpose.h"
#include "gemm/window.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {

using foothill::gemm::WeightBlock;

// Decodes one matrix of a strided weight [..., K, N] whose elements are T.
template <class T>
class FloatDecoder {
 public:
  FloatDecoder(const Tensor& weight, int64_t matrix)
      : codes_(cpu::Flat(weight).address(matrix * weight.shape()[-2] * weight.shape()[-1]),
               weight.stride(-2) * kSize, weight.stride(-1) * kSize) {}

  template <class Take>
  Take decode(const WeightBlock& block, const WeightBlock& next, Take take) {
    cpu::Lattice codes = codes_.from(block.k, block.column);
    const int64_t ahead =
        (next.k - block.k) * codes.row_step + (next.column - block.column) * codes.column_step;
    const bool is_whole = block.width == kBlockWidth;
    if (is_whole && codes.row_step == kSize && block.depth % kPerLine == 0) {
      return decode_columns(codes, block.depth, ahead, take);
    }
    if (!is_whole || codes.column_step != kSize) codes = gather(codes, block);
    return decode_rows(codes, block.depth, ahead, take);
  }

 private:
  static constexpr int64_t kSize = sizeof(T);
  static constexpr int64_t kPerLine = kCacheLine / kSize;

  static FOOTHILL_LANE F32 widen(const std::byte* codes) {
    return load(reinterpret_cast<const T*>(codes), Full());
  }

  // Serves contiguous rows. The next block lies `ahead` bytes on.
  template <class Take>
  static Take decode_rows(cpu::Lattice codes, int64_t depth, int64_t ahead, Take take) {
    const std::byte* row = codes.data;
    for (int64_t k = 0; k < depth; ++k, row += codes.row_step) {
      for (int64_t i = 0; i < kBlockWidth * kSize; i += kCacheLine)
        prefetch_for_later(row, ahead + i);
      for (int64_t column = 0; column < kBlockWidth; column += kLanes) {
        take(k, column, widen(row + column * kSize));
      }
    }
    return take;
  }

  // Serves contiguous columns, by transposing squares. Two bfloat16 travel in each lane, as they
  // widen in one step afterwards. Neighbouring squares belong to different sums, so that those do
  // not wait for each other, but the next block is fetched a column at a time, as memory prefers.
  template <class Take>
  static Take decode_columns(cpu::Lattice codes, int64_t depth, int64_t ahead, Take take) {
    constexpr bool kInPairs = std::is_same_v<T, BFloat16>;
    constexpr int64_t kStep = kInPairs ? 2 * kLanes : kLanes;
    // For each kBatch lines that are read, as many are fetched: a few whole columns of a K block.
    constexpr int64_t kBatch = 16;
    constexpr int64_t kLines = kFloatDepth / kPerLine;
    for (int64_t k = 0; k < depth; k += kStep) {
      const std::byte* from = codes.data + k * kSize;
      for (int64_t column = 0; column < kBlockWidth; column += kLanes) {
        I32 square[kLanes];
        unrolled<kLanes>([&](int i) {
          square[i] = kInPairs ? load_words(from) : as_int(widen(from));
          from += codes.column_step;
        });
        if (k % kPerLine == 0 && column % kBatch == 0) {
          for (int64_t i = 0; i < kBatch / kLines; ++i, ahead += codes.column_step) {
            for (int64_t line = 0; line < kLines; ++line) {
              prefetch_for_later(codes.data, ahead + line * kCacheLine);
            }
          }
        }
        transpose(square);
        unrolled<kLanes>([&](int i) {
          if constexpr (kInPairs) {
            take(k + 2 * i, column, widen_bfloat16(square[i]));
            take(k + 2 * i + 1, column, as_float(square[i] & ~0xFFFF));
          } else {
            take(k + i, column, as_float(square[i]));
          }
        });
      }
    }
    return take;
  }

  // Copies a block with any strides, or one at an edge, into whole contiguous rows.
  [[gnu::noinline]] cpu::Lattice gather(const cpu::Lattice& codes, const WeightBlock& block) {
    const cpu::Lattice rows(dense_, kBlockWidth * kSize, kSize);
    if (block.width < kBlockWidth) std::fill_n(dense_, block.depth * kBlockWidth, T());
    cpu::copy(rows, codes, block.depth, block.width, kSize);
    return rows;
  }

  cpu::Lattice codes_;
  alignas(kCacheLine) T dense_[kFloatDepth * kBlockWidth];
};

// Calls visit(decoder) with the decoder of one matrix of a weight.
template <class Visitor>
void visit_float_format(const Tensor& weight, int64_t matrix, const Visitor& visit) {
  visit_float(weight.dtype(), [&]<class T>(T) {
    FloatDecoder<T> decoder(weight, matrix);
    visit(decoder);
  });
}

}  // namespace gemm
FOOTHILL_END_TARGET
