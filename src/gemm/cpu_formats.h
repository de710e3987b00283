// The formats of weights. A format is a decoder in front of a micro-kernel: it turns one K block of
// one column block into what the kernel reads, in scratch memory that stays in the cache.
//
//   kBits                        is the width of a code.
//   kMostDepth                   is the most rows to decode at once.
//   decode(window)               returns the values of a window of codes, as a window.
//   decode(packed, depth, k)     returns up to kMostDepth rows from row k, a multiple of that, of a
//                                packed column block of `depth` rows, as panels.
//   pack(window, packed)         packs a column block, all of K, into the layout of packing.h.
//
// What `decode` returns is valid until it is called again.
#pragma once

#include "gemm/cpu_panels.h"
#include "gemm/product.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {

// The micro-kernel reads int8 as it is, so that all of K can be one block.
struct Int8Format {
  static constexpr int kBits = 8;
  static constexpr int64_t kMostDepth = foothill::gemm::kMaxDepth;

  static Window decode(const Window& codes) { return codes; }
  static Panels decode(const int32_t* packed, int64_t depth, int64_t /*k*/) {
    return {packed, 0, quads_of(depth)};
  }
  static void pack(const Window& codes, int32_t* packed) { pack_panels(codes, packed); }
};

// int4 comes two to a byte along N, low nibble first, and is widened to int8. If N is odd, the last
// high nibble of each row makes a column that the epilogue never reads.
class Int4Format {
 public:
  static constexpr int kBits = 4;
  static constexpr int64_t kMostDepth = 256;  // 16 KiB of int8, for the first-level cache

  Window decode(Window codes) {
    auto* pairs = values_.get<std::uint16_t>(codes.depth * kRowBytes);
    std::uint8_t gathered[kRowBytes];
    for (int64_t k = 0; k < codes.depth; ++k) {
      const std::uint8_t* row = codes.data + k * codes.row_stride;
      if (codes.column_stride != 1) {
        for (int64_t i = 0; i < codes.width; ++i) gathered[i] = row[i * codes.column_stride];
        row = gathered;
      }
      for_each_vector(codes.width, [=](int64_t i, auto count) {
        const I32 both = load(row + i, count);
        store(pairs + k * kRowBytes + i, widen_low_nibbles(both | both << 4), count);
      });
    }
    return {reinterpret_cast<const std::uint8_t*>(pairs), kBlockWidth, 1, codes.depth,
            2 * codes.width};
  }

  Panels decode(const int32_t* packed, int64_t depth, int64_t k) {
    const int64_t quads = quads_of(std::min(kMostDepth, depth - k));
    const int64_t size = quads * kPanelWidth;
    auto* panels = values_.get<int32_t>(4 * size);
    for (int64_t panel = 0; panel < 2; ++panel) {
      const int32_t* from = packed + offset_of(panel, depth, k);
      for (int64_t i = 0; i < size; i += kLanes) {
        const I32 both = load(from + i, Full());
        store(panels + panel * size + i, widen_low_nibbles(both), Full());
        store(panels + (panel + 2) * size + i, widen_low_nibbles(both >> 4), Full());
      }
    }
    return {panels, k / 4, quads};
  }

  void pack(const Window& codes, int32_t* packed) {
    alignas(kCacheLine) int32_t panels[packed_block_size(kMostDepth, 8)];
    for (int64_t k = 0; k < codes.depth; k += kMostDepth) {
      const Window values = decode(codes.rows(k, kMostDepth));
      pack_panels(values, panels);
      const int64_t size = quads_of(values.depth) * kPanelWidth;
      for (int64_t panel = 0; panel < 2; ++panel) {
        int32_t* to = packed + offset_of(panel, codes.depth, k);
        for (int64_t i = 0; i < size; i += kLanes) {
          const I32 low = load(panels + panel * size + i, Full()) & kLowNibbles;
          const I32 high = load(panels + (panel + 2) * size + i, Full()) & kLowNibbles;
          store(to + i, low | high << 4, Full());
        }
      }
    }
  }

 private:
  static constexpr int64_t kRowBytes = foothill::gemm::block_row_bytes(kBits);
  static constexpr int32_t kLowNibbles = 0x0F0F0F0F;

  // Sign-extends the low nibble of each byte. Its bit 3 is copied to bits 4 to 7.
  static FOOTHILL_LANE I32 widen_low_nibbles(I32 bytes) {
    const I32 signs = bytes & 0x08080808;
    const I32 two_bits = signs << 1 | signs << 2;
    return (bytes & kLowNibbles) | two_bits | two_bits << 2;
  }

  // Returns where row k of a panel lies, in int32 from the start of a packed column block.
  static int64_t offset_of(int64_t panel, int64_t depth, int64_t k) {
    return (panel * quads_of(depth) + k / 4) * kPanelWidth;
  }

  cpu::Buffer values_;
};

// Calls visit(decoder) with the decoder of a format of weights.
template <class Visitor>
void visit_format(DType format, const Visitor& visit) {
  if (format == DType::kInt8) return visit(Int8Format());
  if (format != DType::kInt4) unreachable_dtype();
  visit(Int4Format());
}

}  // namespace gemm
FOOTHILL_END_TARGET
