#include "core/overlap.h"

#include <cstdlib>
#include <vector>

#include "core/axes.h"

namespace foothill {
namespace {

int64_t step_of(const Tensor& tensor, int axis) { return tensor.stride(axis) * tensor.item_size(); }

// The addresses [begin, end) that a tensor lies within.
struct Extent {
  int64_t begin;
  int64_t end;
};

// Returns a tensor's extent. Given a period in bytes, it leaves out the axes that step by multiples
// of it.
Extent extent_of(const Tensor& tensor, int64_t period = 0) {
  const auto origin = reinterpret_cast<std::intptr_t>(tensor.data());
  Extent extent{origin, origin + tensor.item_size()};
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t step = step_of(tensor, axis);
    if (period != 0 && step % period == 0) continue;
    (step < 0 ? extent.begin : extent.end) += step * (tensor.shape()[axis] - 1);
  }
  return extent;
}

// Says whether a and b are disjoint modulo one of a's strides, as two column blocks of one matrix
// are modulo the stride of its rows.
bool interleaved(const Tensor& a, const Tensor& b) {
  for (int axis = 0; axis < a.rank(); ++axis) {
    const int64_t period = std::abs(step_of(a, axis));
    if (period == 0) continue;
    const Extent first = extent_of(a, period);
    const Extent second = extent_of(b, period);
    const int64_t lead = ((second.begin - first.begin) % period + period) % period;
    if (first.end - first.begin <= lead && lead + second.end - second.begin <= period) return true;
  }
  return false;
}

struct Entry {
  Extent extent;
  const Access* access;
};

void sort(std::span<Entry> entries) {
  std::ranges::sort(entries, {}, [](const Entry& entry) { return entry.extent.begin; });
}

bool may_share(const Tensor& a, const Tensor& b) {
  const Extent first = extent_of(a);
  const Extent second = extent_of(b);
  return first.begin < second.end && second.begin < first.end && !interleaved(a, b) &&
         !interleaved(b, a);
}

// Looks closely only at the pairs whose extents meet, and of which one is written.
Clash sweep(std::span<Entry> entries) {
  sort(entries);
  std::array<std::vector<Entry>, 2> open;  // those read, and those written
  for (const auto& [extent, access] : entries) {
    for (const bool written : {true, false}) {
      if (!written && !access->writes) continue;
      std::erase_if(open[written], [begin = extent.begin](const Entry& earlier) {
        return earlier.extent.end <= begin;
      });
      for (const Entry& earlier : open[written]) {
        if (earlier.access == access || !may_share(*earlier.access->tensor, *access->tensor))
          continue;
        return written ? std::pair(earlier.access, access) : std::pair(access, earlier.access);
      }
    }
    open[access->writes].push_back({extent, access});
  }
  return std::nullopt;
}

// Returns the step of a typical member, in bytes, modulo which the members overlap least, or 0 if
// none helps.
int64_t best_period(std::span<const Entry> cluster) {
  const Axes axes(*cluster[cluster.size() / 2].access->tensor);
  int64_t best = 0;
  auto fewest_layers = static_cast<double>(cluster.size());
  for (int axis = 0; axis < axes.rank; ++axis) {
    const int64_t period = std::abs(axes.steps[axis]);
    if (period == 0) continue;
    double layers = 0;
    for (const Entry& entry : cluster) {
      const auto [begin, end] = extent_of(*entry.access->tensor, period);
      layers += std::min(static_cast<double>(end - begin) / static_cast<double>(period), 1.0);
    }
    if (layers >= fewest_layers) continue;
    fewest_layers = layers;
    best = period;
  }
  return best;
}

// Finds a clash among tensors whose extents meet. The columns of one matrix all meet, but not
// modulo the stride of its rows, so the extents are first folded by such a period.
Clash find_in_cluster(std::span<Entry> cluster) {
  const int64_t period = best_period(cluster);
  if (period == 0) return sweep(cluster);
  std::vector<Entry> folded;
  for (const Entry& entry : cluster) {
    const auto [begin, end] = extent_of(*entry.access->tensor, period);
    const int64_t first = (begin % period + period) % period;
    const int64_t last = first + end - begin;
    folded.push_back({{first, last}, entry.access});
    if (last > period) folded.push_back({{0, last - period}, entry.access});
  }
  return sweep(folded);
}

}  // namespace

bool same_view(const Tensor& a, const Tensor& b) {
  if (a.data() != b.data() || a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.stride(axis) != b.stride(axis)) return false;
  }
  return true;
}

bool overlaps_itself(const Tensor& tensor) {
  // Each axis must step clear of all that the finer axes span.
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t stride = std::abs(tensor.stride(axis));
    int64_t spanned = 0;
    for (int other = 0; other < tensor.rank(); ++other) {
      const int64_t finer = std::abs(tensor.stride(other));
      if (other != axis && finer <= stride) spanned += finer * (tensor.shape()[other] - 1);
    }
    if (tensor.size() > 0 && tensor.shape()[axis] > 1 && stride <= spanned) return true;
  }
  return false;
}

Clash find_clash(std::span<const Access> accesses) {
  std::vector<Entry> entries;
  entries.reserve(accesses.size());
  for (const Access& access : accesses) {
    if (access.tensor->size() > 0) entries.push_back({extent_of(*access.tensor), &access});
  }
  sort(entries);
  for (auto first = entries.begin(), last = first; first != entries.end(); first = last) {
    for (int64_t end = last++->extent.end; last != entries.end() && last->extent.begin < end;
         ++last) {
      end = std::max(end, last->extent.end);
    }
    if (last - first == 1) continue;
    if (const Clash clash = find_in_cluster({first, last})) return clash;
  }
  return std::nullopt;
}

}  // namespace foothill
