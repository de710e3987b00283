// cuBLASLt's int8 product in plain loops. It refuses what cuBLAS's manual says that the tensor
// cores do not take: any form but transpose(A) * B, and pointers, pitches, m or k not multiples
// of 4. It also refuses a batch stride of 0, as cuBLASLt might, so that the fallback is tested.
#include <cublasLt.h>

#include <cstdint>
#include <cstring>

#include "runtime.h"

namespace {

struct Layout {
  cudaDataType type;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t pitch;  // column-major
  std::int32_t count = 1;
  std::int64_t step = 0;

  bool suits(const void* data, cudaDataType wanted) const {
    const auto bits = reinterpret_cast<std::intptr_t>(data) | pitch | step;
    return type == wanted && bits % 4 == 0 && rows > 0 && columns > 0 && pitch >= rows &&
           (count == 1 || step != 0);
  }
};

struct Operation {
  bool in_integers;
  cublasOperation_t of_a = CUBLAS_OP_N;
};

template <class T>
cublasStatus_t assign(T& attribute, const void* value, std::size_t bytes) {
  if (bytes != sizeof attribute) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(&attribute, value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

Layout& unwrap(cublasLtMatrixLayout_t layout) { return *reinterpret_cast<Layout*>(layout); }
Operation& unwrap(cublasLtMatmulDesc_t operation) {
  return *reinterpret_cast<Operation*>(operation);
}

void multiply(const std::int8_t* a, const Layout& of_a, const std::int8_t* b, const Layout& of_b,
              std::int32_t* d, const Layout& of_d) {
  for (int i = 0; i < of_d.count; ++i, a += of_a.step, b += of_b.step, d += of_d.step) {
    for (std::int64_t n = 0; n < of_d.columns; ++n) {
      for (std::int64_t m = 0; m < of_d.rows; ++m) {
        std::int32_t sum = 0;
        for (std::int64_t k = 0; k < of_a.rows; ++k) {
          sum += a[m * of_a.pitch + k] * b[n * of_b.pitch + k];
        }
        d[n * of_d.pitch + m] = sum;
      }
    }
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

const char* cublasLtGetStatusString(cublasStatus_t /*status*/) { return "refused by the emulator"; }

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  if (emulator::act_outside_streams() != cudaSuccess) return CUBLAS_STATUS_ALLOC_FAILED;
  int* device = new int;
  cudaGetDevice(device);
  *handle = reinterpret_cast<cublasLtHandle_t>(device);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          std::uint64_t rows, std::uint64_t columns,
                                          std::int64_t pitch) {
  *layout = reinterpret_cast<cublasLtMatrixLayout_t>(
      new Layout{type, static_cast<std::int64_t>(rows), static_cast<std::int64_t>(columns), pitch});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute,
                                                const void* value, std::size_t bytes) {
  switch (attribute) {
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT:
      return assign(unwrap(layout).count, value, bytes);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET:
      return assign(unwrap(layout).step, value, bytes);
    default:
      return CUBLAS_STATUS_NOT_SUPPORTED;
  }
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  delete &unwrap(layout);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation,
                                        cublasComputeType_t compute, cudaDataType_t scale) {
  *operation = reinterpret_cast<cublasLtMatmulDesc_t>(
      new Operation{compute == CUBLAS_COMPUTE_32I && scale == CUDA_R_32I});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, std::size_t bytes) {
  if (attribute != CUBLASLT_MATMUL_DESC_TRANSA) return CUBLAS_STATUS_NOT_SUPPORTED;
  return assign(unwrap(operation).of_a, value, bytes);
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  delete &unwrap(operation);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* /*c*/, cublasLtMatrixLayout_t /*c_layout*/, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* /*algo*/,
                              void* workspace, std::size_t /*workspace_bytes*/,
                              cudaStream_t stream) {
  const Layout of_a = unwrap(a_layout);
  const Layout of_b = unwrap(b_layout);
  const Layout of_d = unwrap(d_layout);
  int device = 0;
  cudaGetDevice(&device);
  const bool consistent =
      *reinterpret_cast<const int*>(handle) == device && of_a.rows == of_b.rows &&
      of_a.columns == of_d.rows && of_b.columns == of_d.columns && of_a.count == of_d.count &&
      of_b.count == of_d.count && reinterpret_cast<std::uintptr_t>(workspace) % 256 == 0;
  if (!consistent) return CUBLAS_STATUS_INVALID_VALUE;
  const bool supported = unwrap(operation).in_integers && unwrap(operation).of_a == CUBLAS_OP_T &&
                         *static_cast<const std::int32_t*>(alpha) == 1 &&
                         *static_cast<const std::int32_t*>(beta) == 0 && of_a.suits(a, CUDA_R_8I) &&
                         of_b.suits(b, CUDA_R_8I) && of_d.suits(d, CUDA_R_32I) &&
                         of_a.rows % 4 == 0 && of_d.rows % 4 == 0;
  if (!supported) return CUBLAS_STATUS_NOT_SUPPORTED;
  const cudaError_t queued = emulator::enqueue(stream, [=] {
    multiply(static_cast<const std::int8_t*>(a), of_a, static_cast<const std::int8_t*>(b), of_b,
             static_cast<std::int32_t*>(d), of_d);
  });
  return queued == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
