// The legal dtypes of an operator, written by name and with type variables:
//
//   const TypeVar T{kFloat16, kBFloat16};
//   dtype_rows<Types>({{.x = T, .gamma = T | kFloat32, .y = T, .rstd = kFloat32}})
//
// Within a row a variable stands for the same dtype wherever it appears.
#pragma once

#include <initializer_list>
#include <vector>

#include "core/enum_set.h"
#include "foothill/dtype.h"

namespace foothill {

using DTypes = EnumSet<DType>;

inline constexpr DTypes kHalfTypes = {DType::kFloat16, DType::kBFloat16};
inline constexpr DTypes kFloatTypes = kHalfTypes | DType::kFloat32;

// Holds a set of dtypes for each input, and then for each output. The row allows every combination
// of their members. An absent input matches any row.
using DTypeRow = std::vector<DTypes>;

// A type variable takes each dtype of its range in turn. It is identified by its address, so it
// cannot be copied.
struct TypeVar {
  explicit TypeVar(DTypes dtypes) : range(dtypes) {}
  TypeVar(std::initializer_list<DType> dtypes) : range(dtypes) {}
  TypeVar(const TypeVar&) = delete;

  DTypes range;
};

// Gives the dtypes of one tensor: some fixed ones, the value of a variable, or either.
struct TypeSpec {
  TypeSpec(DType dtype) : fixed(dtype) {}
  TypeSpec(DTypes dtypes) : fixed(dtypes) {}
  TypeSpec(std::initializer_list<DType> dtypes) : fixed(dtypes) {}
  TypeSpec(const TypeVar& var, DTypes others = {}) : fixed(others), variable(&var) {}

  DTypes fixed;
  const TypeVar* variable = nullptr;
};

inline TypeSpec operator|(const TypeVar& variable, DTypes others) { return {variable, others}; }

// Appends a plain row for each way to give the variables in `columns` a value.
void expand_row(const std::vector<TypeSpec>& columns, std::vector<DTypeRow>& rows);

// Expands rows that are written by name into plain ones. `Types` is the operator's own struct, from
// its signature.h.
template <class Types>
std::vector<DTypeRow> dtype_rows(std::initializer_list<Types> written) {
  std::vector<DTypeRow> rows;
  for (const Types& row : written) expand_row(row.columns(), rows);
  return rows;
}

}  // namespace foothill
