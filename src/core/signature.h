// What an operator takes and gives. Each operator's op.toml is the source of its Signature, from
// which every interface learns its parameters.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "foothill/dtype.h"
#include "foothill/shape.h"

namespace foothill {

enum class Arity { kRequired, kOptional, kList };

struct InputDef {
  std::string_view name;
  std::string_view doc{};
  Arity arity = Arity::kRequired;
  int min_rank = 0;
  int max_rank = kMaxRank;
  bool mutated = false;        // the operator writes into it, and leaves the rest as it is
  bool may_be_packed = false;  // it may come from pack_weight
  bool per_channel = false;    // it holds one value, or one per channel of the first input
  std::optional<int> ignored_without{};  // the input in whose absence this one is not even checked
};

struct OutputDef {
  std::string_view name;
  std::string_view doc{};
  Arity arity = Arity::kRequired;
  std::optional<int> dtype_attr{};   // the attribute that chooses its type
  std::optional<int> in_place_of{};  // the input whose memory it may take over
};

// Selects one of AttrDef::choices, by position. The operator reads it as an enum in the same order.
struct Choice {
  int index;

  template <class Enum>
  constexpr explicit Choice(Enum value) : index(static_cast<int>(value)) {}
};

using Absent = std::monostate;
using Ints = std::vector<std::int64_t>;
using Attr = std::variant<Absent, bool, std::int64_t, double, DType, Choice, Ints>;

enum class AttrType { kBool, kInt, kFloat, kDType, kChoice, kInts };

struct AttrDef {
  std::string_view name;
  std::string_view doc{};
  AttrType type;
  Attr default_value{};
  std::vector<std::string_view> choices{};
  int since_version = 1;  // the version of CANN's operator that added it
  bool required = false;

  // Says whether a call may leave the attribute absent.
  bool optional() const { return !required && std::holds_alternative<Absent>(default_value); }
};

enum class Exactness {
  kSameBits,  // one result on every instruction set, number of threads and GPU
  kBounded,   // a stated error against float64, and one result for any number of threads
};

enum class Backends {
  kCpu,
  kCpuAndCuda,
  kComposed,  // it calls other operators, and runs wherever they do
};

// Gives the operator's name in another library, and the attribute values that this name implies.
struct Alias {
  std::string_view name;
  std::vector<std::pair<int, Attr>> presets{};
};

struct Signature {
  std::string_view name;
  std::string_view cann_name{};
  std::string_view summary{};
  std::string_view description{};
  std::vector<InputDef> inputs;
  std::vector<OutputDef> outputs;
  std::vector<AttrDef> attrs{};
  Exactness exactness = Exactness::kSameBits;
  Backends backends = Backends::kCpu;
  std::vector<Alias> torch_npu_names{};
  std::vector<Alias> aclnn_names{};
  std::optional<std::string_view> onnx_domain{};     // if it is an ONNX node
  std::optional<std::pair<int, int>> onnx_opsets{};  // the first and the last
};

}  // namespace foothill
