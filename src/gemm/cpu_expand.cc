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

// The codes of hifloat8 come in runs of eight, which bits 6 to 3 name. Within a run their float16
// are evenly spaced, once the bits of a negative exponent are flipped. The exceptions are rare:
// NaN, infinity, and what lies below 2^-14 but for zero.
class HiFloat8Expander {
 public:
  // Inlined, this would have GCC make each constant again for each vector.
  [[gnu::noinline]] HiFloat8Expander() {}

  FOOTHILL_LANE void operator()(const std::uint8_t* codes, Float16* values) const {
    Bytes code = hn::LoadU(kByteTag, codes);
#if HWY_ARCH_X86  // Interleaving works within 128-bit blocks.
    const hn::Repartition<std::uint64_t, decltype(kByteTag)> eights;
    code = hn::BitCast(kByteTag, hn::Per4LaneBlockShuffle<3, 1, 2, 0>(hn::BitCast(eights, code)));
#endif
    const Bytes run = hn::And(hn::ShiftRight<3>(code), fifteen_);
    const Bytes place = hn::And(code, seven_);
    const Bytes odd =
        hn::And(hn::TableLookupBytes(odd_runs_, run), hn::TableLookupBytes(odd_places_, place));
    const Bytes nan = hn::VecFromMask(kByteTag, hn::Eq(code, sign_));
    if (!hn::AllTrue(kByteTag, hn::Eq(hn::Or(odd, nan), hn::Zero(kByteTag)))) [[unlikely]] {
      for (int64_t i = 0; i < kVectorBytes; ++i) values[i] = table_[codes[i]];
      return;
    }

    // An eighth of the float16 is steps * step + first * 32.
    const Bytes steps = hn::Xor(place, hn::TableLookupBytes(flips_, run));
    const Bytes first = hn::Or(hn::TableLookupBytes(firsts_, run), hn::And(code, sign_));
    const Bytes step = hn::TableLookupBytes(steps_, run);
    const auto finish = [](Bytes terms, Bytes factors, Float16* to) {
      const hn::RebindToSigned<decltype(kByteTag)> signed_bytes;
      const auto sum =
          hn::SatWidenMulPairwiseAdd(kHalfTag, terms, hn::BitCast(signed_bytes, factors));
      store_as(kHalfTag, to, hn::ShiftLeft<3>(sum), Full());
    };
    finish(hn::InterleaveLower(kByteTag, steps, first),
           hn::InterleaveLower(kByteTag, step, factor_), values);
    finish(hn::InterleaveUpper(kByteTag, steps, first),
           hn::InterleaveUpper(kByteTag, step, factor_), values + kVectorBytes / 2);
  }

 private:
  static Bytes table(const std::array<std::uint8_t, 16>& entries) {
    return table_at(entries.data());
  }

  // The high byte of the least float16 of each run.
  Bytes firsts_ = table(
      {0, 0x3C, 0x40, 0x38, 0x44, 0x48, 0x34, 0x30, 0x4C, 0x54, 0x28, 0x20, 0x5C, 0x6C, 0x10, 0});
  Bytes steps_ = table({0, 16, 16, 16, 16, 16, 16, 16, 32, 32, 32, 32, 64, 64, 64, 64});
  Bytes flips_ = table({0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 4, 4, 0, 0, 6, 6});
  // A code is an exception if its run and its place share a bit.
  Bytes odd_runs_ = table({1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 4});
  Bytes odd_places_ = table({0, 1, 1, 1, 1, 1, 5, 7});
  Bytes seven_ = hn::Set(kByteTag, 7);
  Bytes fifteen_ = hn::Set(kByteTag, 15);
  Bytes factor_ = hn::Set(kByteTag, 32);
  Bytes sign_ = hn::Set(kByteTag, 0x80);
  const Float16* table_ = expansions<Float16, DType::kHiFloat8>().data();
};

#else

struct E5M2Expander {};
struct E4M3Expander {};
struct HiFloat8Expander {};

#endif

template <DType kFormat, class Expander>
FOOTHILL_LOOP void expand_rows(Window codes, Float16* values) {
  [[maybe_unused]] const Expander expand{};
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
  // Four rounds of interleaving transpose a square in each 128-bit block of 16 vectors. They are
  // taken two at a time, for four vectors: 16 would neither fit the registers nor, as lines a page
  // apart, one set of the cache.
  const auto two_rounds = [](std::array<Bytes, 4> v) {
    unrolled<2>([&](int) {
      v = {hn::InterleaveLower(kByteTag, v[0], v[2]), hn::InterleaveUpper(kByteTag, v[0], v[2]),
           hn::InterleaveLower(kByteTag, v[1], v[3]), hn::InterleaveUpper(kByteTag, v[1], v[3])};
    });
    return v;
  };
  const hn::Full128<std::uint8_t> block;
  Bytes halfway[kLongestLine / kVectorBytes][4][4];
  for (int64_t line = 0; line < kBlockWidth; line += 16) {
    for (int64_t i = 0; i < 4; ++i) {
      const std::uint8_t* from = lines.data + (line + i) * lines.row_stride;
      for (int64_t k = 0; k < lines.width; k += kVectorBytes) {
        const auto read = [&](int j) {
          return hn::LoadU(kByteTag, from + 4 * j * lines.row_stride + k);
        };
        const auto made = two_rounds({read(0), read(1), read(2), read(3)});
        unrolled<4>([&](int j) { halfway[k / kVectorBytes][j][i] = made[j]; });
      }
    }
    for (int64_t k = 0; k < lines.width; k += kVectorBytes) {
      unrolled<4>([&](int j) {
        const Bytes* v = halfway[k / kVectorBytes][j];
        const auto made = two_rounds({v[0], v[1], v[2], v[3]});
        unrolled<4>([&](int i) {
          std::uint8_t* to = rows + (k + 4 * j + i) * kBlockWidth + line;
          hn::StoreU(hn::ExtractBlock<0>(made[i]), block, to);
#if HWY_ARCH_X86
          hn::StoreU(hn::ExtractBlock<1>(made[i]), block, to + 16 * kBlockWidth);
#endif
        });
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
