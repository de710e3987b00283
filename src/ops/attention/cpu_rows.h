// Moving rows between attention's tensors and float32 matrices.
#pragma once

#include "ops/attention/cpu_matrices.h"
#include "ops/attention/views.h"

FOOTHILL_BEGIN_TARGET
namespace attention {

using namespace ops::attention;

// Serves one thread. A row that is dense and fills whole vectors is read where it lies, and any
// other by way of a padded copy.
class RowMover {
 public:
  // Makes the row at each place a row of `to`, padded with zeros. The rows at the places `ahead`,
  // which will be wanted next, are prefetched meanwhile.
  void widen(const RowView& view, Places places, Matrix to, Places ahead = {});

  // The same, but each becomes a column. There must be at most kKeyBlock, and `to` must have room
  // for their padding.
  void transpose(const RowView& view, Places places, Matrix to, Places ahead = {});

  // Rounds the rows of `from`, and writes them at the places. Every zero becomes +0.
  void narrow(const RowView& view, Places places, Matrix from);

 private:
  // Holds the addresses of up to a block of dense, padded rows, and of rows to prefetch.
  struct Addresses {
    const std::byte* rows[kKeyBlock];
    const std::byte* ahead[kKeyBlock];
  };

  Addresses find(const RowView& view, Places places, Places ahead);

  cpu::Buffer staging_;
};

}  // namespace attention
FOOTHILL_END_TARGET
