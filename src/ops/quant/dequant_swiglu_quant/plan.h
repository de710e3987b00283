#pragma once

#include "core/call.h"
#include "core/groups.h"
#include "cpu/tile_grid.h"
#include "numerics/encoding.h"
#include "ops/quant/dequant_swiglu_quant/signature.h"

namespace foothill::ops::dequant_swiglu_quant {

// The Kirins share the 910B's host code, and so its rules and special cases.
inline constexpr Socs kLike910B = kAscend910s | kKirins;

struct Activation {
  enum class Kind {
    kPlain,    // mode 0
    kClamped,  // modes 1 and 2: the operands are clamped
    kCapped,   // mode 3: the swish is capped, and the partner clamped
  };

  Kind kind;
  float limit;
  float alpha;
  float bias;
};

// Says which elements of x make each element of y. x is [rows, width] and y is [y_rows, y_width].
struct Pairing {
  int64_t width;
  int64_t y_rows;
  int64_t y_width;
  bool interleaved;  // along the last axis, gate and partner alternate
  // If an inner axis is split, rows come in blocks of this many, of gates and of partners in turn.
  // It is 0 if the last axis is split.
  int64_t block;
  bool gate_first;

  struct Place {
    int64_t row;
    int64_t column;
  };

  // Returns where in x the first (0) or second (1) operand of a row of y begins.
  constexpr Place operand(int64_t y_row, int which) const {
    if (block == 0) return {y_row, interleaved ? which : which * y_width};
    return {(y_row / block * 2 + which) * block + y_row % block, 0};
  }
  constexpr Place gate(int64_t y_row) const { return operand(y_row, gate_first ? 0 : 1); }
  constexpr Place partner(int64_t y_row) const { return operand(y_row, gate_first ? 1 : 0); }
};

std::string describe(const Pairing& pairing);

struct Problem {
  Pairing pairing;
  Activation activation;
  Encoding encoding;
  GroupTable groups;
  bool dynamic;
  bool per_column;         // quant_scale and quant_offset have N values per group, not one
  bool zero_scale_is_one;  // as on the 910B, a group's single static scale of 0 counts as 1
};

GroupTable groups_of(const Call& call);
Problem problem_of(const Call& call);

struct Plan {
  Problem problem;
  int64_t tile;        // columns of y at a time; a longer row is computed twice, to find its scale
  int64_t batch_rows;  // rows of y at a time, at most
  Split split;         // divides the rows of y
};

Plan make_plan(const Call& call);
Notes explain_plan(const Call& call);

}  // namespace foothill::ops::dequant_swiglu_quant
