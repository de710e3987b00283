#include "core/dtype_rows.h"

#include <algorithm>

namespace foothill {

void expand_row(const std::vector<TypeSpec>& columns, std::vector<DTypeRow>& rows) {
  const auto open = std::ranges::find_if(columns, [](const TypeSpec& c) { return c.variable; });
  if (open == columns.end()) {
    DTypeRow& row = rows.emplace_back();
    for (const TypeSpec& column : columns) row.push_back(column.fixed);
    return;
  }
  for (const DType value : open->variable->range.members()) {
    std::vector<TypeSpec> bound = columns;
    for (TypeSpec& column : bound) {
      if (column.variable == open->variable) column = column.fixed | value;
    }
    expand_row(bound, rows);
  }
}

}  // namespace foothill
