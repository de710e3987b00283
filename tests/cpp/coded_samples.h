// What the samples of the products of low-bit operands share.
#pragma once

#include "core/views.h"
#include "operator_tests.h"

namespace foothill::testing {

struct CodedCase {
  int turn;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  bool along_k;  // the weight's columns are contiguous, and 4-bit codes are packed along them
  bool grouped;  // there are two experts, and a row that belongs to neither

  int64_t packed_axis() const { return along_k ? -2 : -1; }
  Shape per_expert(const Shape& each) const {
    Shape shape = grouped ? Shape{2} : Shape();
    for (const int64_t dim : each.dims()) shape = shape.followed_by(dim);
    return shape;
  }
  std::optional<Tensor> group_list() const {
    if (!grouped) return std::nullopt;
    return tensor_of(kInt64, {2}, Longs{1, rows - 1});
  }

  // Returns any codes at all, with their lines contiguous. `sample` transposes them if need be.
  Operand weight(DType dtype, int64_t per_element) const {
    return {wild(dtype, per_expert(along_k ? Shape{columns, depth / per_element}
                                           : Shape{depth, columns / per_element}))};
  }
  Sample sample(const Call& call) const {
    if (!along_k) return {concat("turn ", turn), call};
    return {concat("turn ", turn), call,
            [](const Tensor& lines, const Context&) { return transposed(lines); }};
  }
};

// Returns sizes on either side of a vector, a K block and a column block, in both layouts.
inline std::vector<CodedCase> coded_cases() {
  std::vector<CodedCase> cases;
  for (const auto& [rows, depth, columns] :
       {std::array<int64_t, 3>{1, 8, 8}, {2, 0, 16}, {1, 320, 136}, {3, 96, 72}, {14, 272, 64}}) {
    for (const bool along_k : {false, true}) {
      const int turn = static_cast<int>(cases.size());
      cases.push_back({turn, rows, depth, columns, along_k, rows > 2});
    }
  }
  return cases;
}

}  // namespace foothill::testing
