#include "gemm/cpu_codes.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {
namespace {

template <class T>
void widen_parameter(const std::byte* first, int64_t step, int64_t n, float* values) {
  const T* from = reinterpret_cast<const T*>(first);
  T gathered[kBlockWidth];
  if (step != sizeof(T)) {
    const auto gather = [&](auto stride) {
      for (int64_t i = 0; i < n; ++i) gathered[i] = from[i * stride];
    };
    // The compiler makes vector code of a constant stride. Pairs and low words have this one.
    const int64_t stride = step / static_cast<int64_t>(sizeof(T));
    stride == 2 ? gather(std::integral_constant<int, 2>()) : gather(stride);
    from = gathered;
  }
  for_each_vector(n, [=](int64_t i, auto count) {
    if constexpr (std::is_same_v<T, std::uint8_t>) {
      store(values + i, e8m0_value(load(from + i, count)), count);
    } else {
      store(values + i, load(from + i, count), count);
    }
  });
}

}  // namespace

CodeMatrix::CodeMatrix(const Tensor& weight, int64_t matrix, const Coding& coding)
    : along_k_(has_lines_along_k(weight, coding)),
      bits_(bits_of(coding.format)),
      item_size_(weight.item_size()) {
  const int along = along_k_ ? -2 : -1;
  const int across = along_k_ ? -1 : -2;
  const int64_t skipped = weight.rank() == 3 ? matrix * weight.stride(0) * item_size_ : 0;
  element_step_ = weight.stride(along) * item_size_;
  whole_ = {weight.data<std::uint8_t>() + skipped, weight.stride(across) * item_size_, 1,
            weight.shape()[across], weight.shape()[along] * item_size_};
}

[[gnu::noinline]] Window CodeMatrix::gather(const Place& place, cpu::Buffer& scratch) const {
  auto* dense = scratch.get<std::uint8_t>(place.lines * place.bytes);
  std::fill_n(dense, place.lines * place.bytes, 0);
  const cpu::Lattice elements(whole_.data, whole_.row_stride, element_step_);
  cpu::copy({dense, place.bytes, item_size_}, elements.from(place.line, place.byte / item_size_),
            std::min(place.lines, whole_.depth - place.line),
            std::min(place.bytes, whole_.width - place.byte) / item_size_, item_size_);
  return {dense, place.bytes, 1, place.lines, place.bytes};
}

[[gnu::noinline]] void read_parameter(const GroupParameter& parameter, int64_t matrix,
                                      int64_t group, int64_t column, int64_t n, float* values) {
  const auto widen_as = [&]<class T>(T) {
    widen_parameter<T>(parameter.at(matrix, group, column), parameter.column_step, n, values);
  };
  if (parameter.dtype == DType::kUInt8) return widen_as(std::uint8_t());
  visit_float(parameter.dtype, widen_as);
}

}  // namespace gemm
FOOTHILL_END_TARGET
