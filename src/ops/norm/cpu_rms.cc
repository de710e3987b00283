#include "ops/norm/cpu_normalizer.h"

FOOTHILL_BEGIN_TARGET
namespace norm {

void normalize_rows(const Rms& rms, int64_t first, int64_t last) {
  const Flat rstd(*rms.rstd);
  Writer out(*rms.y);
  visit_float(rms.x->dtype(), [&]<class T>(T) {
    Normalizer<T> normalizer(rms);
    for (int64_t row = first; row < last; ++row) {
      rstd.at<float>(row) = normalizer.measure(row);
      for_each_tile(0, rms.width, kSumChunk, [&](int64_t column, int64_t n) {
        out.write<T>(row * rms.width + column, n, [&](T* y) {
          normalizer.normalize(column, n, [=](auto normalized) { store_each(y, n, normalized); });
        });
      });
    }
  });
}

}  // namespace norm
FOOTHILL_END_TARGET
