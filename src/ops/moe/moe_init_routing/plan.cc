#include "ops/moe/moe_init_routing/plan.h"

#include <numeric>

#include "cpu/flat.h"

namespace foothill::ops::moe_init_routing {
namespace {

void write_group_list(const Problem& problem, const std::vector<int32_t>& starts,
                      const Tensor& tensor) {
  const cpu::Flat list(tensor);
  list.clear(0, tensor.size());
  int64_t entry = 0;
  for (int bin = 0; bin < problem.bins.active; ++bin) {
    const int64_t count = starts[bin + 1] - starts[bin];
    if (problem.list_type == GroupListType::kPairs) {
      if (count == 0) continue;
      list.at<int64_t>(entry++) = problem.bins.start + bin;
    }
    list.at<int64_t>(entry++) =
        problem.list_type == GroupListType::kTotals ? starts[bin + 1] : count;
  }
}

}  // namespace

Bins::Bins(const Call& call) : start(static_cast<int>(call.attr<int64_t>(kExpertStart))) {
  const auto experts = call.attr<int64_t>(kExpertNum);
  const auto end = call.attr<int64_t>(kExpertEnd);
  active = static_cast<int>(end == -1 ? experts : end) - start;
  count = static_cast<int>(experts) - start + 1;
}

Problem::Problem(const Call& call)
    : slots(call.shape(kExpertIdx)[1]),
      pairs(call.input(kExpertIdx).size()),
      rows(call.output(kExpandedX).shape()[0]),
      width(call.shape(kX)[1]),
      y_width(call.output(kExpandedX).shape()[1]),
      scale_width(call.output(kExpandedScale).shape().with(0, 1).size()),
      bins(call),
      mode(call.attr<RoutingQuantMode>(kQuantMode)),
      list_type(call.attr<GroupListType>(kGroupListType)),
      scatters(call.attr<RowIdxType>(kRowIdxType) == RowIdxType::kScatter),
      smooths_by_expert(is_dynamic(mode) && call.has(kScale) && call.input(kScale).size() > width) {
}

Order sort_pairs(const Problem& problem, const Call& call) {
  const cpu::Flat ids(call.input(kExpertIdx));
  std::vector<int32_t> bins(problem.pairs);  // read once, as another thread could change the ids
  Order order{std::vector<int32_t>(problem.pairs), std::vector<int32_t>(problem.bins.count + 1)};
  for (int32_t pair = 0; pair < problem.pairs; ++pair) {
    bins[pair] = problem.bins.of(ids.at<int32_t>(pair));
    ++order.starts[bins[pair] + 1];
  }
  std::partial_sum(order.starts.begin(), order.starts.end(), order.starts.begin());

  const cpu::Flat row_idx(call.output(kRowIdx));
  std::vector<int32_t> next = order.starts;
  for (int32_t pair = 0; pair < problem.pairs; ++pair) {
    const int32_t row = next[bins[pair]]++;
    order.pairs[row] = pair;
    if (problem.scatters) {
      row_idx.at<int32_t>(row) = pair;
    } else {
      row_idx.at<int32_t>(pair) = bins[pair] < problem.bins.active ? row : -1;
    }
  }
  write_group_list(problem, order.starts, call.output(kGroupList));
  return order;
}

Split split_of(const Problem& problem, const Call& call) {
  return {problem.rows, problem.width + 16, call.executor->num_threads()};
}

}  // namespace foothill::ops::moe_init_routing
