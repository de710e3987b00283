#pragma once

#include "core/call.h"
#include "core/groups.h"
#include "core/patches.h"
#include "numerics/encoding.h"
#include "ops/quant/dynamic_quant/tiling.h"

namespace foothill::ops::dynamic_quant {

// Positions in the OpDef.
enum Input { kX, kSmoothScales, kGroupIndex };
enum Output { kY, kScale, kOffset };
enum Attribute { kDstType, kIsSymmetrical, kQuantMode, kDstTypeMax };

// The range of codes that a slice is mapped onto.
struct Target {
  Encoding encoding;
  bool symmetric;
  float top;           // Q
  float inverse_span;  // 1 / Q if symmetric, else 1 / R
};

Problem problem_of(const Call& call);
Target target_of(const Call& call);
GroupTable experts_of(const Call& call);

struct Plan {
  Problem problem;
  Target target;
  Mode mode;
  int64_t tile = 0;    // columns taken at a time
  int64_t bundle = 1;  // rows taken at a time
  int64_t lap = 1;     // of those, the ones laid side by side per channel
  // Small matrices per channel. `problem` is then the one matrix that they make side by side.
  bool joined = false;
  Split split{};  // of rows, tiles or strips, by granularity; of the rows of a strip in split M

  Patches patches() const { return {problem.rows(), problem.width, 1, bundle, tile}; }
};

Plan make_plan(const Call& call);
Notes explain_plan(const Call& call);
std::optional<ChipTiling> explain_tiling(const Call& call, const Machine& chip);

}  // namespace foothill::ops::dynamic_quant
