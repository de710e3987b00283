// Each loop takes whole vectors first, and what is left from a table of every code's value. The
// portable target has only the tables.
#include "gemm/cpu_expand.h"

#include "gemm/packing.h"
#include "numerics/decoders.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {
namespace {

using foothill::gemm::kBlockWidth;

// Returns what each code of a format expands to, by asking its decoder.
template <class T, DType kFormat>
const auto& expansions() {
  constexpr int kCodes = std::is_same_v<T, Float16> ? 256 : 16;
  static const auto table = [] {
    std::array<T, kCodes> made{};
    for (int code = 0; code < kCodes; ++code) {
      visit_decoder(kFormat, [&](auto decode) {
        const F32 value = decode(I32(code)) / unit_of(kFormat);
        if constexpr (std::is_same_v<T, Float16>) {
          store(&made[code], value, Partial{1});
        } else {
          made[code] = static_cast<T>(first_lane(value));
        }
      });
    }
    return made;
  }();
  return table;
}

const std::int8_t* nibble_table(DType format) {
  using enum DType;
  if (format == kFloat4E2M1) return expansions<std::int8_t, kFloat4E2M1>().data();
  if (format == kFloat4E1M2) return expansions<std::int8_t, kFloat4E1M2>().data();
  return expansions<std::int8_t, kInt4>().data();
}

#ifdef FOOTHILL_HIGHWAY

// A row of a column block of nibbles has 32 bytes, so no vector here is longer.
constexpr hn::CappedTag<std::uint8_t, 32> kByteTag;
constexpr hn::Repartition<std::int16_t, decltype(kByteTag)> kHalfTag;
constexpr int64_t kVectorBytes = hn::MaxLanes(kByteTag);
using Bytes = hn::Vec<decltype(kByteTag)>;

FOOTHILL_LANE Bytes table_at(const void* sixteen_bytes) {
  return hn::LoadDup128(kByteTag, static_cast<const std::uint8_t*>(sixteen_bytes));
}

// Looks up the low nibbles of the bytes at `codes`, and their high nibbles.
FOOTHILL_LANE std::array<Bytes, 2> look_up_nibbles(Bytes table, const std::uint8_t* codes) {
  const Bytes both = hn::LoadU(kByteTag, codes);
  return {hn::TableLookupBytes(table, hn::And(both, hn::Set(kByteTag, 15))),
          hn::TableLookupBytes(table, hn::ShiftRight<4>(both))};
}

// Each of these expands kVectorBytes codes. e5m2 is the high byte of a float16.
struct E5M2Expander {
  FOOTHILL_LANE void operator()(const std::uint8_t* codes, Float16* values) const {
    for (int64_t i = 0; i < kVectorBytes; i += kVectorBytes / 2) {
      const auto bits =
          hn::PromoteTo(kHalfTag, hn::LoadU(hn::Half<decltype(kByteTag)>(), codes + i));
      store_as(kHalfTag, values + i, hn::ShiftLeft<8>(bits), Full());
    }
  }
};

// Shifted into place, a sign-extended e4m3fn has a second sign where float16 has the top bit of its
// exponent. That bit must be set for NaN alone, which is the one code that carries into it.
struct E4M3Expander {
  FOOTHILL_LANE void operator()(const std::uint8_t* codes, Float16* values) const {
    const hn::Rebind<std::int8_t, decltype(kHalfTag)> narrow;
    for (int64_t i = 0; i < kVectorBytes; i += kVectorBytes / 2) {
      const auto bits =
          hn::ShiftLeft<7>(hn::PromoteTo(kHalfTag, load_as(narrow, codes + i, Full())));
      const auto carried = hn::Add(bits, hn::Set(kHalfTag, 0x80));
      store_as(kHalfTag, values + i, hn::Xor(bits, hn::And(carried, hn::Set(kHalfTag, 0x4000))),
               Full());
    }
  }
};

// Looks up the two bytes of a magnitude, sixteen codes at a time. A lookup gives zero for a
// negative index, so each piece of a table holds what it changes of the one before.
class HiFloat8Expander {
 public:
  HiFloat8Expander() {
    const auto& table = expansions<Float16, DType::kHiFloat8>();
    for (int code = 0; code < 128; ++code) {
      const auto before = static_cast<int>(code < 16 ? Float16() : table[code - 16]);
      const int change = static_cast<int>(table[code]) ^ before;
      high_[code] = static_cast<std::uint8_t>(change >> 8);
      low_[code] = static_cast<std::uint8_t>(change);
    }
  }

  FOOTHILL_LANE void operator()(const std::uint8_t* codes, Float16* values) const {
    const Bytes code = hn::LoadU(kByteTag, codes);
    const Bytes sign = hn::Set(kByteTag, 0x80);
    const Bytes nan = hn::IfThenElseZero(hn::Eq(code, sign), hn::Set(kByteTag, 0x7E));
    Bytes index = hn::AndNot(sign, code);
    Bytes high = hn::Or(hn::And(code, sign), nan);
    Bytes low = hn::Zero(kByteTag);
    unrolled<8>([&](int piece) {
      // x86 ignores the three bits in between.
      const Bytes place = HWY_ARCH_X86 ? index : hn::And(index, hn::Set(kByteTag, 0x8F));
      high = hn::Xor(high, hn::TableLookupBytesOr0(table_at(high_ + 16 * piece), place));
      // From code 64 on, the mantissa fits in the high byte.
      if (piece <= 4)
        low = hn::Xor(low, hn::TableLookupBytesOr0(table_at(low_ + 16 * piece), place));
      index = hn::Sub(index, hn::Set(kByteTag, 16));
    });
    hn::StoreInterleaved2(low, high, kByteTag, reinterpret_cast<std::uint8_t*>(values));
  }

 private:
  alignas(16) std::uint8_t high_[128];
  alignas(16) std::uint8_t low_[128];
};

#else

struct E5M2Expander {};
struct E4M3Expander {};
struct HiFloat8Expander {};

#endif

template <DType kFormat, class Expander>
FOOTHILL_LOOP void expand_rows(Window codes, Float16* values) {
  [[maybe_unused]] static const Expander expand;
  const Float16* table = expansions<Float16, kFormat>().data();
  for (int64_t row = 0; row < codes.depth; ++row, values += codes.width) {
    const std::uint8_t* line = codes.data + row * codes.row_stride;
    int64_t i = 0;
#ifdef FOOTHILL_HIGHWAY
    if (codes.width == kBlockWidth) {
      unrolled<kBlockWidth / kVectorBytes>(
          [&](int v) { expand(line + v * kVectorBytes, values + v * kVectorBytes); });
      continue;
    }
    for (; i + kVectorBytes <= codes.width; i += kVectorBytes) expand(line + i, values + i);
#endif
    for (; i < codes.width; ++i) values[i] = table[line[i]];
  }
}

}  // namespace

[[gnu::noinline]] void expand_floats(DType format, const Window& codes, Float16* values) {
  using enum DType;
  if (format == kFloat8E4M3FN) return expand_rows<kFloat8E4M3FN, E4M3Expander>(codes, values);
  if (format == kFloat8E5M2) return expand_rows<kFloat8E5M2, E5M2Expander>(codes, values);
  expand_rows<kHiFloat8, HiFloat8Expander>(codes, values);
}

[[gnu::noinline]] void expand_nibbles(DType format, const Window& window, std::int8_t* values) {
  const Window codes = window;  // which no store can change
  const std::int8_t* table = nibble_table(format);
  for (int64_t row = 0; row < codes.depth; ++row, values += 2 * codes.width) {
    const std::uint8_t* line = codes.data + row * codes.row_stride;
    int64_t i = 0;
#ifdef FOOTHILL_HIGHWAY
    for (; i + kVectorBytes <= codes.width; i += kVectorBytes) {
      const auto [low, high] = look_up_nibbles(table_at(table), line + i);
      hn::StoreInterleaved2(low, high, kByteTag, reinterpret_cast<std::uint8_t*>(values + 2 * i));
    }
#endif
    for (; i < codes.width; ++i) {
      values[2 * i] = table[line[i] & 15];
      values[2 * i + 1] = table[line[i] >> 4];
    }
  }
}

[[gnu::noinline]] void split_nibbles(DType format, const std::uint8_t* codes, int64_t rows,
                                     std::int8_t* values) {
  const std::int8_t* table = nibble_table(format);
  for (int64_t row = 0; row < rows; ++row, codes += kBlockWidth, values += 2 * kBlockWidth) {
#ifdef FOOTHILL_HIGHWAY
    for (int64_t i = 0; i < kBlockWidth; i += kVectorBytes) {
      const auto [low, high] = look_up_nibbles(table_at(table), codes + i);
      store_as(kByteTag, values + i, low, Full());
      store_as(kByteTag, values + kBlockWidth + i, high, Full());
    }
#else
    for (int64_t i = 0; i < kBlockWidth; ++i) {
      values[i] = table[codes[i] & 15];
      values[kBlockWidth + i] = table[codes[i] >> 4];
    }
#endif
  }
}

[[gnu::noinline, gnu::flatten]] void transpose_bytes(const Window& window, std::uint8_t* rows) {
  const Window lines = window;
#ifdef FOOTHILL_HIGHWAY
  // Four perfect shuffles of 16 vectors transpose a square in each of their 128-bit blocks.
  const hn::Full128<std::uint8_t> block;
  for (int64_t line = 0; line < kBlockWidth; line += 16) {
    for (int64_t k = 0; k < lines.width; k += kVectorBytes) {
      const std::uint8_t* from = lines.data + line * lines.row_stride + k;
      Bytes square[16];
      unrolled<16>([&](int i) { square[i] = hn::LoadU(kByteTag, from + i * lines.row_stride); });
      unrolled<4>([&](int round) {
        const int distance = 8 >> round;
        unrolled<16>([&](int i) {
          if ((i & distance) != 0) return;
          const Bytes a = square[i];
          const Bytes b = square[i | distance];
          square[i] = hn::InterleaveLower(kByteTag, a, b);
          square[i | distance] = hn::InterleaveUpper(kByteTag, a, b);
        });
      });
      unrolled<16>([&](int i) {
        std::uint8_t* to = rows + (k + i) * kBlockWidth + line;
        hn::StoreU(hn::ExtractBlock<0>(square[i]), block, to);
#if HWY_ARCH_X86
        hn::StoreU(hn::ExtractBlock<1>(square[i]), block, to + 16 * kBlockWidth);
#endif
      });
    }
  }
#else
  for (int64_t line = 0; line < kBlockWidth; ++line) {
    for (int64_t k = 0; k < lines.width; ++k) {
      rows[k * kBlockWidth + line] = lines.data[line * lines.row_stride + k];
    }
  }
#endif
}

}  // namespace gemm
FOOTHILL_END_TARGET
