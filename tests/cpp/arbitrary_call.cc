// Random shapes almost never agree with one another. So a call starts as one of the samples, and
// the bytes say what to change.
#include "arbitrary_call.h"

#include <cmath>
#include <map>
#include <numeric>

#include "fence.h"
#include "operator_tests.h"
#include "ops/registry.h"

namespace foothill::testing {
namespace {

constexpr int64_t kMostElements = 1 << 17;

// Once the bytes run out every answer is the mildest.
class Choices {
 public:
  explicit Choices(std::span<const std::uint8_t> bytes) : bytes_(bytes) {}

  int64_t below(int64_t count) {
    int64_t number = 0;
    for (int64_t range = 1; range < count && used_ < bytes_.size(); range <<= 8) {
      number = number << 8 | bytes_[used_++];
    }
    return number % count;
  }
  bool one_in(int64_t count) { return below(count) == count - 1; }

  template <class T>
  T among(std::initializer_list<T> values) {
    return values.begin()[below(std::ssize(values))];
  }

  // Mostly small, and now and then beside a power of two of either sign.
  int64_t integer() {
    if (!one_in(4)) return below(12) - 3;
    const std::uint64_t power = std::uint64_t{1} << below(64);
    const std::uint64_t near = power + below(3) - 1;
    return static_cast<int64_t>(one_in(4) ? -near : near);
  }

  int64_t dimension() {
    if (one_in(32)) return int64_t{1} << below(57);
    return 1 + below(among({8, 8, 70, 70, 600, 5000})) - one_in(8);
  }

  DType dtype() { return static_cast<DType>(below(44)); }

 private:
  std::span<const std::uint8_t> bytes_;
  std::size_t used_ = 0;
};

const Sample& choose_sample(Choices& choices) {
  static const auto by_operator = [] {
    std::map<const OpDef*, std::vector<Sample>> all;
    for (const Sample& sample : samples()) all[&sample.call.op].push_back(sample);
    return all;
  }();
  const auto ops = ops::registry();
  const std::vector<Sample>& some = by_operator.at(ops[choices.below(ops.size())]);
  return some[choices.below(std::ssize(some))];
}

Attr change(const Attr& attr, Choices& choices) {
  if (std::holds_alternative<bool>(attr)) return !std::get<bool>(attr);
  if (std::holds_alternative<int64_t>(attr)) return choices.integer();
  if (std::holds_alternative<DType>(attr)) return choices.dtype();
  if (std::holds_alternative<Choice>(attr)) return Choice(choices.below(7) - 1);
  if (std::holds_alternative<Ints>(attr))
    return choices.one_in(4) ? Attr(Absent()) : Ints(choices.below(4), choices.integer());
  if (std::holds_alternative<Absent>(attr)) return attr;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return choices.among({0.5, -3.0, 0.0, 1e-42, 3e38, 1e300, kInfinity, std::nan("")});
}

// Equal dimensions mostly stay equal, and so does one that is half of another.
class Resizer {
 public:
  explicit Resizer(Choices& choices) : choices_(choices) {}

  Shape operator()(const Shape& shape) {
    std::vector<int64_t> dims;
    for (const int64_t dim : shape.dims()) dims.push_back(resize(dim));
    if (choices_.one_in(32)) dims.insert(dims.begin(), choices_.dimension());
    if (choices_.one_in(64) && !dims.empty()) dims.pop_back();
    return Shape(dims);
  }

 private:
  int64_t resize(int64_t dim) {
    if (choices_.one_in(128)) return choices_.dimension();
    if (const auto twice = known_.find(2 * dim); !known_.contains(dim)) {
      const bool kept = dim <= 2 ? !choices_.one_in(4) : choices_.one_in(4);
      known_[dim] = twice != known_.end() && dim > 8 ? twice->second / 2
                    : kept                           ? dim
                                                     : choices_.dimension() * (2 - dim % 2);
    }
    return known_[dim];
  }

  Choices& choices_;
  std::map<int64_t, int64_t> known_;
};

// With no memory yet. Axes may be in any order, reversed, spread out or, to be read, repeated.
Tensor lay_out(DType dtype, const Shape& shape, bool written, Choices& choices) {
  if (!choices.one_in(2)) return {dtype, shape};
  std::vector<int> order(shape.rank());
  std::iota(order.rbegin(), order.rend(), 0);
  if (shape.rank() > 1 && choices.one_in(2))
    std::swap(order[0], order[choices.below(shape.rank())]);
  std::vector<int64_t> strides(shape.rank());
  int64_t step = choices.one_in(4) ? 2 : 1;
  for (const int axis : order) {
    if (choices.one_in(written ? 64 : 8)) {
      strides[axis] = choices.one_in(4) ? choices.integer() : 0;
      continue;
    }
    strides[axis] = choices.one_in(8) ? -step : step;
    step = step * std::max<int64_t>(shape[axis], 1) + (choices.one_in(2) ? choices.below(4) : 0);
  }
  return {nullptr, dtype, shape, strides};
}

// The sample's values over and over, as they suit the operator, with a few of them replaced. A
// table is rewritten as counts or as totals that come near the number of rows.
Tensor values_for(const Tensor& like, const Tensor& old, bool table, int64_t rows,
                  Choices& choices) {
  Tensor values = wild(like.dtype(), like.shape());
  const int64_t size = like.item_size();
  const auto set = [&](int64_t i, int64_t value) {
    std::memcpy(values.data<char>() + i * size, &value, size);
  };
  if (old.dtype() == like.dtype() && old.size() > 0) {
    for (int64_t i = 0; i < like.size(); ++i) {
      std::memcpy(values.data<char>() + i * size, old.data<char>() + i % old.size() * size, size);
    }
  }
  if (table && !choices.one_in(4)) {
    const bool totals = choices.one_in(2);
    const int64_t entries = like.size();
    for (int64_t i = 0, total = 0; i < entries; ++i) {
      const int64_t count = choices.below(std::min(rows, 2 * rows / entries) + 1);
      total = i == entries - 1 ? rows : std::min(total + count, rows);
      set(i, totals ? total : count);
    }
  }
  while (like.size() > 0 && choices.one_in(4)) {
    const int64_t place = choices.below(like.size());
    set(place, choices.integer());
  }
  return values;
}

// Small enough to have memory and to be run.
bool is_modest(const std::span<const Operand> operands) {
  return std::ranges::all_of(operands, [](const Operand& operand) {
    return std::ranges::all_of(operand, [](const Tensor& tensor) {
      const auto [first, last] = span_of(tensor);
      return tensor.size() <= kMostElements && last - first <= 32 * kMostElements;
    });
  });
}

void expect(bool holds, const Call& call, std::string_view what) {
  if (!holds) throw std::logic_error(concat(call.op.name, " of ", call.shape(0), " ", what));
}

Call describe_call(const Sample& sample, Choices& choices) {
  Call call = sample.call;
  for (std::size_t i = 0; i < call.op.attrs.size(); ++i) {
    if (choices.one_in(12)) call.attrs[i] = change(call.attrs[i], choices);
  }
  if (choices.one_in(8)) {
    const auto socs = kKnownSocs.members();
    call.set_soc(text(socs[choices.below(std::ssize(socs))]));
  }
  // Resizing seldom leaves packed values and their scales in agreement, so some calls skip it.
  const bool keeps_shapes = choices.one_in(4);
  Resizer resize(choices);
  for (std::size_t i = 0; i < call.op.inputs.size(); ++i) {
    Operand& input = call.inputs[i];
    if (choices.one_in(64)) input = input.empty() ? Operand{sample.call.input(0)} : Operand();
    for (Tensor& tensor : input) {
      const DType dtype = choices.one_in(64) ? choices.dtype() : tensor.dtype();
      const Shape shape = keeps_shapes ? tensor.shape() : resize(tensor.shape());
      tensor = lay_out(dtype, shape, call.op.inputs[i].mutated, choices);
    }
  }
  return call;
}

void fill_inputs(Call& call, const Sample& sample, Fence& fence, Choices& choices) {
  const int64_t rows =
      std::min(call.shape(0).rank() > 0 ? call.shape(0).without(-1).size() : 1, kMostElements);
  for (std::size_t i = 0; i < call.op.inputs.size(); ++i) {
    const Tensor& old = sample.call.input(sample.call.has(i) ? i : 0);
    for (Tensor& tensor : call.inputs[i]) {
      tensor = fence.reserve(tensor);
      assign(tensor, values_for(tensor, old, call.name(i).starts_with("group_"), rows, choices));
    }
  }
}

bool is_untouched(const Tensor& tensor) {
  const auto [first, last] = span_of(tensor);
  return std::all_of(tensor.data<char>() + first, tensor.data<char>() + last,
                     [](char byte) { return byte == Fence::kFiller; });
}

// Says whether a call's outputs still hold the filler, and its inputs their dense copies' values.
bool is_as_before(const Call& call, const Call& copies) {
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    if (!call.op.inputs[i].mutated) continue;
    if (digest({dense_copy(call.input(i))}) != digest(copies.inputs[i])) return false;
  }
  return std::ranges::all_of(call.outputs, [](const Operand& output) {
    return std::ranges::all_of(output, is_untouched);
  });
}

// Takes the results out, which must leave nothing but the filler between them.
std::uint64_t collect(const Call& call) {
  std::vector<Tensor> results;
  for (const Tensor& result : results_of(call)) {
    results.push_back(dense_copy(result));
    for_each_address(result,
                     [&](char* at) { std::memset(at, Fence::kFiller, result.item_size()); });
    expect(is_untouched(result), call, "wrote between the elements of an output");
  }
  return digest(results);
}

std::uint64_t digest_of_plain_run(const Sample& plain) {
  set_isa(Isa::kPortable);
  set_num_threads(1);
  return digest(plain.run());
}

Outcome make_call(const Sample& sample, Choices& choices) {
  const std::vector<Isa> isas = available_isas();
  set_isa(isas.rbegin()[choices.below(std::ssize(isas))]);
  set_num_threads(1 + choices.below(3));
  Fence fence(choices.one_in(4) ? Fence::Side::kBefore : Fence::Side::kAfter);
  Call call = describe_call(sample, choices);

  Call checked = call;
  check(checked);
  explain(checked, Device(), {1 << 18, 8});
  if (call.op.backends != Backends::kCpu) explain(checked, Device::cuda(), {1 << 18, 8});
  if (!is_modest(checked.inputs) || !is_modest(checked.outputs)) return Outcome::kOnlyPlanned;

  Outputs out = checked.outputs;
  for (Operand& output : out) {
    for (Tensor& tensor : output) tensor = lay_out(tensor.dtype(), tensor.shape(), true, choices);
  }
  if (!is_modest(out)) return Outcome::kOnlyPlanned;
  for (Operand& output : out) {
    for (Tensor& tensor : output) tensor = fence.reserve(tensor);
  }
  fill_inputs(call, sample, fence, choices);
  Sample plain{"", call};
  for (Operand& input : plain.call.inputs) std::ranges::transform(input, input.begin(), dense_copy);
  if (choices.one_in(2) && call.op.inputs.size() > 1 && call.op.inputs[1].may_be_packed) {
    for (Tensor& weight : call.inputs[1]) weight = pack_weight(weight);
  }
  prepare(call);
  bind_out(call, out);
  try {
    run(call);
  } catch (const Error&) {
    expect(is_as_before(call, plain.call), call, "wrote, then refused");
    throw;
  }
  expect(collect(call) == digest_of_plain_run(plain), call, "differs from its plain run");
  return Outcome::kRan;
}

bool names_a_parameter(const Error& error, const OpDef& op) {
  const auto is_blamed = [&](const auto& def) { return def.name == error.parameter(); };
  // The others are of Shape, Tensor and pack_weight.
  constexpr std::array kOthers{"soc", "out", "dims", "dtype", "strides", "w"};
  return std::ranges::any_of(op.inputs, is_blamed) || std::ranges::any_of(op.attrs, is_blamed) ||
         std::ranges::count(kOthers, error.parameter()) > 0;
}

}  // namespace

Trial try_arbitrary_call(std::span<const std::uint8_t> bytes) {
  Choices choices(bytes);
  const Sample& sample = choose_sample(choices);
  const OpDef& op = sample.call.op;
  try {
    return {op.name, make_call(sample, choices)};
  } catch (const Error& error) {
    expect(names_a_parameter(error, op), sample.call,
           concat("blames no parameter: ", error.what()));
    return {op.name, Outcome::kRefused};
  }
}

}  // namespace foothill::testing
