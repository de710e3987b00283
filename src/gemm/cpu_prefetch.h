#pragma once

#include "cpu/vectors.h"
#include "gemm/window.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {

using foothill::gemm::Window;

// Walks through the window that is needed next, in the order of memory, while this one is
// multiplied. It keeps the pace that ends both together, if it is called `calls_per_line` times for
// each cache line of `next`.
class ThroughWindow {
 public:
  ThroughWindow() = default;
  ThroughWindow(const Window& next, int64_t calls_per_line)
      : at_(next.data),
        row_end_(at_ + next.width),
        pitch_(next.row_stride),
        width_(next.width),
        step_(next.depth > 0 ? ceil_div(kCacheLine, calls_per_line) : 0) {}

  void operator()(const void* /*line*/ = nullptr) {
    prefetch_for_later(at_);
    at_ += step_;
    if (at_ < row_end_) return;
    at_ += pitch_ - width_;
    row_end_ += pitch_;
  }

 private:
  const std::uint8_t* at_ = nullptr;
  const std::uint8_t* row_end_ = nullptr;
  int64_t pitch_ = 0;
  int64_t width_ = 0;
  int64_t step_ = 0;
};

}  // namespace gemm
FOOTHILL_END_TARGET
