// An operator's definition: the Signature from its op.toml, and the Implementation from its def.cc.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/dtype_rows.h"
#include "core/signature.h"
#include "core/soc.h"

namespace foothill {

struct Call;

// Holds what a group of chips registers for the operator.
struct Profile {
  Socs socs;
  std::vector<DTypeRow> rows{};  // if empty, they are the operator's own
  std::vector<std::string> facts{};
};

// Describes the resources that a planner divides work among.
struct Machine {
  std::int64_t buffer_bytes;  // fast memory per AI core
  std::int64_t cores;         // AI cores
};

// Holds labelled lines of text, which `explain` prints.
using Notes = std::vector<std::pair<std::string, std::string>>;

// Says how the chip would divide a call's work.
struct ChipTiling {
  int key;
  Notes notes;
};

struct Explanation {
  Notes plan;
  std::optional<ChipTiling> tiling;
};

// Says how a chip's version of one result compares with ours.
struct ChipResult {
  // The chip writes this many leading elements, and leaves the rest as they were. We write zeros
  // there.
  std::int64_t written = std::numeric_limits<std::int64_t>::max();
  // Nothing is rounded, or only in one way that every device shares.
  bool exact = false;
  // A result that comes from a cancellation has the rounding errors of a number of this size.
  double least_magnitude = 0;
};

// Serves as the `chip_result` of an operator that only moves data or works on integers.
inline ChipResult always_exact(const Call& /*call*/, int /*result*/) { return {.exact = true}; }

struct Implementation {
  std::vector<DTypeRow> rows;  // the legal dtypes when no chip is named
  std::vector<Profile> profiles{};
  bool other_chips_unknown = false;  // chips without a profile are let through, not refused
  std::string_view format = "ND";    // of every tensor, with known and with unknown shapes
  std::vector<std::string> facts{};

  // Checks one input before the next is looked at, for operators that blame their inputs in order.
  void (*check_input)(const Call&, int input) = nullptr;
  // Makes the checks that the data above cannot express, and gives each output its shape.
  // Any dimension or rank may be unknown.
  void (*infer)(Call&);
  // Checks the contents of small tables, where the host can read them.
  void (*check_values)(const Call&) = nullptr;
  // Describes a chip's version of one result. `result` indexes the outputs, and then the mutated
  // inputs. It may read tables on the host.
  ChipResult (*chip_result)(const Call&, int result) = nullptr;
  std::optional<ChipTiling> (*tiling)(const Call&, const Machine& chip) = nullptr;

  // An operator has kernels or a composition, as Signature::backends says. The CUDA kernel itself
  // is found by the back end, so that a definition links without it.
  Notes (*explain_cpu)(const Call&) = nullptr;
  void (*run_on_cpu)(const Call&) = nullptr;
  Notes (*explain_cuda)(const Call&) = nullptr;
  // Calls other operators, with call.context() and with the call's outputs as their `out`.
  void (*compose)(const Call&) = nullptr;
};

struct OpDef : Signature, Implementation {
  const Profile* profile_of(Soc soc) const;
  const std::vector<DTypeRow>& rows_on(Soc soc) const;
  Socs socs() const;
};

}  // namespace foothill
