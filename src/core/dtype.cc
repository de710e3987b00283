#include "foothill/dtype.h"

#include <array>

namespace foothill {
namespace {

using enum DType;

struct Facts {
  std::string_view name;
  int bits;
};

// The table is indexed by CANN's code. Gaps are types that no operator here uses.
constexpr auto kFacts = [] {
  std::array<Facts, 42> facts{};
  const auto add = [&](DType dtype, std::string_view name, int bits) {
    facts[static_cast<std::size_t>(dtype)] = {name, bits};
  };
  add(kFloat32, "float32", 32);
  add(kFloat16, "float16", 16);
  add(kInt8, "int8", 8);
  add(kInt32, "int32", 32);
  add(kUInt8, "uint8", 8);
  add(kInt16, "int16", 16);
  add(kUInt16, "uint16", 16);
  add(kUInt32, "uint32", 32);
  add(kInt64, "int64", 64);
  add(kUInt64, "uint64", 64);
  add(kFloat64, "float64", 64);
  add(kBool, "bool", 8);
  add(kBFloat16, "bfloat16", 16);
  add(kInt4, "int4", 4);
  add(kHiFloat8, "hifloat8", 8);
  add(kFloat8E5M2, "float8_e5m2", 8);
  add(kFloat8E4M3FN, "float8_e4m3fn", 8);
  add(kFloat4E2M1, "float4_e2m1", 4);
  add(kFloat4E1M2, "float4_e1m2", 4);
  return facts;
}();

Facts facts_of(DType dtype) {
  const auto code = static_cast<std::size_t>(dtype);
  return code < kFacts.size() ? kFacts[code] : Facts{};
}

}  // namespace

std::string_view name_of(DType dtype) { return facts_of(dtype).name; }

int bits_of(DType dtype) { return facts_of(dtype).bits; }

DType storage_of(DType dtype) { return dtype == kHiFloat8 || bits_of(dtype) == 4 ? kUInt8 : dtype; }

std::optional<DType> dtype_from_name(std::string_view name) {
  for (std::size_t code = 0; code < kFacts.size(); ++code) {
    if (kFacts[code].bits != 0 && kFacts[code].name == name) return static_cast<DType>(code);
  }
  return std::nullopt;
}

std::optional<DType> dtype_from_code(std::int64_t code) {
  if (code < 0 || code >= std::ssize(kFacts) || kFacts[code].bits == 0) return std::nullopt;
  return static_cast<DType>(code);
}

}  // namespace foothill
