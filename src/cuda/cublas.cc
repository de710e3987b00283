#include "cuda/cublas.h"

#include <cublasLt.h>
#include <dlfcn.h>

#include <map>
#include <memory>
#include <mutex>

#include "core/immortal.h"
#include "cuda/queue.h"

namespace foothill::cuda {
namespace {

// Looks up a function of cuBLASLt, which is loaded on first use. Linking it would make every user
// load hundreds of megabytes, or fail to start without them.
void* symbol(const char* name) {
  static void* const library = [] {
    const std::string file = concat("libcublasLt.so.", CUBLAS_VER_MAJOR);
    void* opened = dlopen(file.c_str(), RTLD_LAZY);
    if (opened == nullptr) throw CudaError(concat("quant_matmul needs cuBLAS: ", dlerror()));
    return opened;
  }();
  void* found = dlsym(library, name);
  if (found == nullptr) throw CudaError(concat("cuBLAS lacks ", name));
  return found;
}

#define FOOTHILL_LT(name)                                                      \
  ([] {                                                                        \
    static const auto function =                                               \
        reinterpret_cast<decltype(&cublasLt##name)>(symbol("cublasLt" #name)); \
    return function;                                                           \
  }())

void check_cublas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw CudaError(concat("cuBLAS failed to multiply: ", FOOTHILL_LT(GetStatusString)(status)));
}

// Returns the device's handle, which all threads share for the life of the process.
cublasLtHandle_t handle_of(Device device) {
  static std::mutex mutex;
  static auto& handles = immortal(std::map<int, cublasLtHandle_t>());
  const std::lock_guard lock(mutex);
  cublasLtHandle_t& handle = handles[device.index];
  if (handle == nullptr) {
    const RelaxedCapture relaxed;  // Making it may allocate.
    check_cublas(FOOTHILL_LT(Create)(&handle));
  }
  return handle;
}

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

// A row-major [lines, length] is cuBLAS's column-major [length, lines].
Owned<cublasLtMatrixLayout_t> layout_of(cudaDataType type, int32_t count, int64_t lines,
                                        int64_t length, int64_t pitch, int64_t step) {
  cublasLtMatrixLayout_t layout = nullptr;
  check_cublas(FOOTHILL_LT(MatrixLayoutCreate)(&layout, type, length, lines, pitch));
  Owned<cublasLtMatrixLayout_t> owned(layout, FOOTHILL_LT(MatrixLayoutDestroy));
  if (count > 1) {
    const auto set = FOOTHILL_LT(MatrixLayoutSetAttribute);
    check_cublas(set(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count, sizeof count));
    check_cublas(set(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &step, sizeof step));
  }
  return owned;
}

}  // namespace

// In column-major terms sums = transpose(w) * x, the one form that int8 tensor cores take.
bool multiply(const Queue& queue, const Products& products, const Tensor& workspace) {
  const auto& [count, rows, depth, columns, x, w, sums] = products;
  const auto batch = static_cast<int32_t>(count);
  const auto w_layout = layout_of(CUDA_R_8I, batch, columns, depth, w.pitch, w.step);
  const auto x_layout = layout_of(CUDA_R_8I, batch, rows, depth, x.pitch, x.step);
  const auto sums_layout = layout_of(CUDA_R_32I, batch, rows, columns, columns, rows * columns);

  cublasLtMatmulDesc_t operation = nullptr;
  check_cublas(FOOTHILL_LT(MatmulDescCreate)(&operation, CUBLAS_COMPUTE_32I, CUDA_R_32I));
  const Owned<cublasLtMatmulDesc_t> owned(operation, FOOTHILL_LT(MatmulDescDestroy));
  const cublasOperation_t transpose = CUBLAS_OP_T;
  check_cublas(FOOTHILL_LT(MatmulDescSetAttribute)(operation, CUBLASLT_MATMUL_DESC_TRANSA,
                                                   &transpose, sizeof transpose));

  const int32_t one = 1;
  const int32_t zero = 0;
  constexpr std::size_t kWorkspaceAlignment = 256;
  void* room = workspace.data();
  std::size_t bytes = workspace.size();
  std::align(kWorkspaceAlignment, 1, room, bytes);
  const cublasStatus_t status =
      FOOTHILL_LT(Matmul)(handle_of(queue.device()), operation, &one, w.data, w_layout.get(),
                          x.data, x_layout.get(), &zero, sums, sums_layout.get(), sums,
                          sums_layout.get(), /*algo=*/nullptr, room, bytes, queue.stream());
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
  check_cublas(status);
  return true;
}

}  // namespace foothill::cuda
