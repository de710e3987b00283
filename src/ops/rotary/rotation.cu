// A thread turns a few pairs of one head. Heads may lie anywhere, so neither a slice of a fused
// projection nor a transposed view of it is staged.
#include "ops/rotary/columns.cuh"

namespace foothill::ops::rotary {
namespace {

using namespace cuda;

// Finds the rows of the cache that a token's positions name.
struct Lookup {
  Strided positions;
  bool wide = false;  // whether they are int64
  int64_t tokens = 0;
  int64_t cache_rows = 0;
  Sections sections;

  FOOTHILL_LANE int64_t row_of(int64_t token, int64_t pair) const {
    const std::byte* entry = positions.address(sections.row_of(pair) * tokens + token);
    const int64_t position =
        wide ? *reinterpret_cast<const int64_t*>(entry) : *reinterpret_cast<const int32_t*>(entry);
    return std::clamp<int64_t>(position, 0, cache_rows - 1);
  }

  // The entries of the first pair are in column `start` of the cache.
  template <class Extent>
  FOOTHILL_LANE Pairs get(const Heads& cache, int64_t start, int64_t token, int64_t first) const {
    const Extent extent(cache.pairs - first);
    const auto entry = [&](int i) {
      const int64_t pair = first + (extent.has(i) ? i : 0);
      return load_float(cache[row_of(token, pair)], cache.dtype, start + pair);
    };
    const auto entries =
        sections.count > 1
            ? make_vec<kVecSize>(entry)
            : load_floats<kVecSize>(cache[row_of(token, 0)], cache.dtype, start + first, extent);
    return map(entries, [](float v) { return Pair{v, v}; });
  }
};

template <class Extent>
struct Rotate {
  VecGrid vecs;
  Radix head_of;
  Heads x;
  Heads y;
  Heads cos;
  Heads sin;
  bool looks_up;
  Lookup lookup;
  bool transposes;

  __device__ void operator()() const {
    const VecGrid::Place place = vecs.place_of(thread_in_grid());
    if (place.row >= vecs.rows) return;
    int64_t token = place.row;
    head_of.take(token);
    const auto entries = [&](const Heads& table, int64_t start) {
      return looks_up ? lookup.get<Extent>(table, start, token, place.column)
                      : table.get<Extent>(token, place.column);
    };
    const Pairs v = x.get<Extent>(place.row, place.column);
    const Pairs c = entries(cos, 0);
    const Pairs s = entries(sin, vecs.width);
    y.put<Extent>(place.row, place.column, make_vec<kVecSize>([&](int i) {
                    return cuda::rotary::rotated(
                        v[i], c[i], transposes ? cuda::rotary::transposed(s[i]) : s[i]);
                  }));
  }
};

}  // namespace

void rotate_on_cuda(const Rotation& rotation, Queue& queue) {
  if (rotation.x.size() == 0) return;
  const Tensor x = queue.read(rotation.x, Regularity::kRuns);
  const Tensor y = queue.write(rotation.y, Regularity::kRuns);
  const int64_t turned = 2 * rotation.pairs;
  if (const int64_t rest = rotation.head_size - turned; rest > 0 && x.data() != y.data()) {
    copy(queue, slice_of(x, -1, turned, rest), slice_of(y, -1, turned, rest));
  }
  const auto heads = [&](const Tensor& tensor) {
    return Heads(tensor, rotation.mode, rotation.pairs);
  };
  const auto table = [&](const Tensor& tensor) {
    return heads(queue.read(tensor, Regularity::kRuns));
  };
  Lookup lookup;
  if (rotation.positions != nullptr) {
    lookup = {Strided(*rotation.positions), rotation.positions->dtype() == DType::kInt64,
              rotation.tokens, rotation.cos.shape()[0], rotation.sections};
  }
  const VecGrid vecs = vecs_of(rotation);
  visit_extent(vecs.aligned, [&]<class Extent>(Extent) {
    launch(queue, vecs.grid,
           Rotate<Extent>{vecs, Radix(rotation.heads), heads(x), heads(y), table(rotation.cos),
                          table(rotation.sin), rotation.positions != nullptr, lookup,
                          rotation.transposes});
  });
}

}  // namespace foothill::ops::rotary
