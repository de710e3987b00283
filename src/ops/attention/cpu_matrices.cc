#include "ops/attention/cpu_matrices.h"

FOOTHILL_BEGIN_TARGET
namespace attention {
namespace {

// Says what becomes of the sums: they are scaled and stored, or else added to c.
struct Epilogue {
  Matrix c;
  std::optional<Piece> piece;
  const float* keep = nullptr;

  float keep_of(int64_t row) const { return keep != nullptr ? keep[row] : 1.0f; }
};

template <int kRows, int kVectors>
[[gnu::noinline]] FOOTHILL_LOOP void micro_kernel(const Product& product, int64_t row,
                                                  int64_t column, const Epilogue& epilogue) {
  const auto [first, row_step, depth_step] = product.a;
  const float* a = first + row * row_step;
  const float* b = product.b.data + column;
  F32 sums[kRows][kVectors];
  const auto each_sum = [&](const auto& body) {
    unrolled<kRows>([&](int i) { unrolled<kVectors>([&](int j) { body(i, j); }); });
  };
  const Matrix c = epilogue.c.from(row, column);
  if (epilogue.piece && epilogue.piece->resumes) {
    each_sum([&](int i, int j) { sums[i][j] = load(c.row(i) + j * kLanes, Full()); });
  } else {
    each_sum([&](int i, int j) { sums[i][j] = 0.0f; });
  }
  for (int64_t k = product.depth; k > 0; --k, a += depth_step, b += product.b.pitch) {
    F32 right[kVectors];
    unrolled<kVectors>([&](int j) { right[j] = load(b + j * kLanes, Full()); });
    each_sum([&, step = row_step](int i, int j) {
      sums[i][j] = fma(a[i * step], right[j], sums[i][j]);
    });
  }
  if (epilogue.piece) {
    const F32 scale = epilogue.piece->scale;
    each_sum([&](int i, int j) { store(c.row(i) + j * kLanes, sums[i][j] * scale, Full()); });
    return;
  }
  unrolled<kRows>([&](int i) {
    const F32 keep = epilogue.keep_of(row + i);
    unrolled<kVectors>([&](int j) {
      float* to = c.row(i) + j * kLanes;
      store(to, fma(load(to, Full()), keep, sums[i][j]), Full());
    });
  });
}

// Computes the columns from `column` on, in panels of b that stay in the first-level cache.
template <int kVectors = kMostVectors>
void multiply_panels(const Product& product, const Epilogue& epilogue, int64_t column = 0) {
  for (; column + (kVectors - 1) * kLanes < product.columns; column += kVectors * kLanes) {
    int64_t row = 0;
    if constexpr (kVectors <= kMostVectors) {
      for (; row + kMostRows <= product.rows; row += kMostRows)
        micro_kernel<kMostRows, kVectors>(product, row, column, epilogue);
    }
    for (; row + 2 <= product.rows; row += 2)
      micro_kernel<2, kVectors>(product, row, column, epilogue);
    if (row < product.rows) micro_kernel<1, kVectors>(product, row, column, epilogue);
  }
  if constexpr (kVectors > 1) multiply_panels<kVectors / 2>(product, epilogue, column);
}

bool has_finite_right_factor(const Product& product) {
  I32 largest = 0;
  for (int64_t k = 0; k < product.depth; ++k) {
    for (int64_t j = 0; j < product.columns; j += kLanes)
      largest = max(largest, as_int(abs(load(product.b.row(k) + j, Full()))));
  }
  return all(Full(), is_finite(as_float(largest)));
}

// Does slowly what the micro-kernels do, but for the hidden terms.
void accumulate_visible(const Product& product, const Epilogue& epilogue) {
  for (int64_t i = 0; i < product.rows; ++i) {
    for (int64_t j = 0; j < product.columns; j += kLanes) {
      F32 sum = 0.0f;
      for (int64_t k = 0; k < product.depth; ++k) {
        const float weight = product.a.data[i * product.a.row_step + k * product.a.depth_step];
        if (std::bit_cast<int32_t>(weight) == std::bit_cast<int32_t>(kHiddenWeight)) continue;
        sum = fma(weight, load(product.b.row(k) + j, Full()), sum);
      }
      float* to = epilogue.c.row(i) + j;
      store(to, fma(load(to, Full()), epilogue.keep_of(i), sum), Full());
    }
  }
}

}  // namespace

void multiply(Matrix c, const Product& product, Piece piece) {
  if (product.rows < kMostRows) return multiply_panels<kPairVectors>(product, {c, piece});
  multiply_panels(product, {c, piece});
}

// A hidden term of finite b is a zero, which changes no sum, so both ways give the same values.
void accumulate(Matrix c, const float* keep, const Product& product, bool any_hidden) {
  const Epilogue epilogue{c, std::nullopt, keep};
  if (any_hidden && !has_finite_right_factor(product)) return accumulate_visible(product, epilogue);
  multiply_panels(product, epilogue);
}

}  // namespace attention
FOOTHILL_END_TARGET
