#pragma once

#include "cpu/split.h"
#include "cuda/grid.h"
#include "ops/onnx_nodes/channels.h"

namespace foothill::ops::onnx_nodes {

// x is cut into rows of `width` elements, and those into tiles.
struct Plan {
  explicit Plan(const Call& call);

  Channels channels;
  // If runs are short, a row is a whole number of cycles of the channels, and a table holds the
  // parameters of each of its columns. Otherwise a row is one run.
  bool tabulated = false;
  int64_t width = 0;
  int64_t tile = 0;
  Split split;  // divides the tiles
};

// x is one sequence, of which each thread takes a vector.
struct CudaPlan {
  static constexpr int kVecSize = 8;

  explicit CudaPlan(const Call& call);

  Channels channels;
  cuda::Grid grid;
  bool aligned = true;
};

Notes explain_plan(const Call& call);
Notes explain_cuda_plan(const Call& call);

}  // namespace foothill::ops::onnx_nodes
