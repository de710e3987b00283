// Finding a block of a coded operand in memory, and the parameters that go with it.
#pragma once

#include "cpu/copy.h"
#include "cpu/flat.h"
#include "gemm/coding.h"
#include "gemm/cpu_prefetch.h"
#include "gemm/packing.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {

using foothill::gemm::Coding;
using foothill::gemm::GroupParameter;
using foothill::gemm::kBlockWidth;
using foothill::gemm::WeightBlock;

// Presents one matrix of a coded weight as lines of bytes. A line is a row or a column: whichever
// 4-bit codes are packed along, and for 8-bit codes whichever is contiguous.
class CodeMatrix {
 public:
  CodeMatrix(const Tensor& weight, int64_t matrix, const Coding& coding);

  static bool has_lines_along_k(const Tensor& weight, const Coding& coding) {
    if (bits_of(coding.format) == 4) return coding.packed_along_k;
    return weight.stride(-2) == 1 && weight.stride(-1) != 1;
  }
  bool along_k() const { return along_k_; }

  // Returns the contiguous lines of a block that starts and ends on whole elements. If it reaches
  // past the matrix, or the strides do not suit, it is copied to `scratch` and padded with zeros.
  Window read(const WeightBlock& block, cpu::Buffer& scratch) const {
    const Place place = place_of(block);
    if (!is_dense() || place.line + place.lines > whole_.depth ||
        place.byte + place.bytes > whole_.width) {
      return gather(place, scratch);
    }
    return whole_.rows(place.line, place.lines).bytes(place.byte, place.bytes);
  }

  // Returns a prefetcher of a block, which must be called `calls` times for each 4 * kBlockWidth
  // codes.
  ThroughWindow prefetcher(const WeightBlock& block, int64_t calls) const {
    const Place place = place_of(block);
    if (!is_dense() || place.line >= whole_.depth || place.byte >= whole_.width) return {};
    const Window next = whole_.rows(place.line, place.lines).bytes(place.byte, place.bytes);
    return {next, std::max<int64_t>(calls * 2 / bits_, 1)};
  }

 private:
  struct Place {
    int64_t line;
    int64_t lines;
    int64_t byte;
    int64_t bytes;
  };

  bool is_dense() const { return element_step_ == item_size_; }
  Place place_of(const WeightBlock& b) const {
    return along_k_ ? Place{b.column, b.width, b.k * bits_ / 8, b.depth * bits_ / 8}
                    : Place{b.k, b.depth, b.column * bits_ / 8, b.width * bits_ / 8};
  }
  Window gather(const Place& place, cpu::Buffer& scratch) const;

  bool along_k_;
  int64_t bits_;
  int64_t item_size_;
  int64_t element_step_;  // along a line, in bytes
  Window whole_;          // a row for each line. It holds only if the lines are dense.
};

// Returns 2^(code - 127), which for code 0 is a subnormal, or NaN for code 255.
FOOTHILL_LANE F32 e8m0_value(I32 code) {
  return as_float(code << 23 | select(code == 0 || code == 255, 0x400000, 0));
}

// Writes a parameter's values for n columns, at most kBlockWidth, as float32.
void read_parameter(const GroupParameter& parameter, int64_t matrix, int64_t group, int64_t column,
                    int64_t n, float* values);

}  // namespace gemm
FOOTHILL_END_TARGET
