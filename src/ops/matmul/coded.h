// What the products of low-bit operands share as operators. Each takes one [K, N] weight, or with a
// group_list a weight for each expert, whose parameters then have a leading axis E.
#pragma once

#include "foothill/operand_format.h"
#include "gemm/coding.h"
#include "ops/matmul/experts.h"

namespace foothill::ops::matmul {

inline constexpr DTypes kFloat8Types = {DType::kFloat8E4M3FN, DType::kFloat8E5M2};

// Returns the format of the codes in an input, from its dtype and an OperandFormat attribute.
// Refuses a format that the dtype cannot hold.
DType format_of(const Call& call, int input, int attr);

// Holds the sizes of a product, counted in values. Any of them may be unknown.
struct CodedSizes {
  int64_t experts;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  bool grouped;

  // Returns the shape of a parameter that is `each` for one weight.
  Shape per_expert(std::initializer_list<int64_t> each) const;
};

struct CodedProduct : Experts {
  int packed_axis;  // the attribute

  // Checks the operands and the table of groups against each other, and yields y.
  CodedSizes infer(Call& call, DType x_format, DType weight_format) const;

  // Refuses a parameter, if present, that is not [N], [1] or [G, N] for each expert. Returns G.
  int64_t check_grouped_parameter(const Call& call, int input, const CodedSizes& sizes) const;

  // Locates such a parameter. An int64 carries a float32 in its low word.
  gemm::GroupParameter grouped_parameter(const Call& call, int input) const;
  int64_t groups_of(const Call& call, int input) const;

  bool is_packed_along_k(const Call& call) const { return call.attr<int64_t>(packed_axis) == -2; }
};

// Says for `explain` how a weight is read, for row blocks of at most `height` rows.
Notes explain_coded(const Call& call, DType format, int64_t height);

}  // namespace foothill::ops::matmul
