// A Call is one use of an operator, on its way from an interface to a kernel:
//
//   Call call(op);         the interface fills in inputs, attributes and the chip
//   prepare(call);         refuses it, or describes the outputs
//   bind_out(call, out);   or allocate_outputs(call)
//   run(call);
#pragma once

#include <array>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "core/dims.h"
#include "core/inline_array.h"
#include "core/op_def.h"
#include "core/text.h"
#include "foothill/context.h"
#include "foothill/error.h"
#include "foothill/tensor.h"

namespace foothill {

// Holds the tensors of one input or output: none if it is absent, one, or the members of a list.
using Operand = std::vector<Tensor>;
using Outputs = InlineArray<Operand, 5>;

struct Call {
  explicit Call(const OpDef& def);

  // Arguments and results are indexed by their position in the OpDef.
  const OpDef& op;
  InlineArray<Operand, 8> inputs;
  InlineArray<Attr, 9> attrs;
  Outputs outputs;

  Soc soc = Soc::kAny;
  Executor* executor;
  Stream stream = nullptr;
  Allocator* allocator = nullptr;
  // Says whether `run` validates group and index tables first. The kernels clamp them in any case.
  bool checks_values = true;
  // Translates the name of a parameter or a result, if the interface has names of its own.
  std::function<std::string(std::string_view)> spelling;

  // `check` fills these in.
  InlineArray<DType, 5> output_dtypes;
  std::vector<std::string> warnings;
  std::vector<DimExpr> dim_exprs;  // one for each named dimension, in order

  void set_context(const Context& context);
  Context context() const {
    return {.executor = executor, .stream = stream, .allocator = allocator};
  }
  void set_soc(std::string_view name);
  bool on(Socs socs) const { return socs.contains(soc); }
  bool on_chip() const { return soc != Soc::kAny; }

  Device device() const { return input(0).device(); }
  bool has(int input) const { return !inputs[input].empty(); }
  const Tensor& input(int index) const { return inputs[index].front(); }
  const Tensor* input_if_any(int index) const { return has(index) ? &input(index) : nullptr; }
  const Tensor& output(int index) const { return outputs[index].front(); }
  const Shape& shape(int index) const { return input(index).shape(); }
  DType dtype(int index) const { return input(index).dtype(); }
  std::string_view name(int index) const { return op.inputs[index].name; }

  // Gives a name as the caller knows it, for use inside the reason of a refusal.
  std::string spelled(std::string_view own) const { return spelling ? spelling(own) : text(own); }

  bool has_attr(int index) const { return !std::holds_alternative<Absent>(attrs[index]); }
  const Ints& ints(int index) const { return std::get<Ints>(attrs[index]); }
  template <class T>
  T attr(int index) const {
    if constexpr (std::is_same_v<T, float>) {
      return static_cast<float>(std::get<double>(attrs[index]));
    } else if constexpr (std::is_enum_v<T> && !std::is_same_v<T, DType>) {
      return static_cast<T>(std::get<Choice>(attrs[index]).index);
    } else {
      return std::get<T>(attrs[index]);
    }
  }
  std::string_view chosen(int index) const {
    return op.attrs[index].choices[std::get<Choice>(attrs[index]).index];
  }

  // Computes an output's dimension from two others. If either is named, the result is a new name
  // whose DimExpr is recorded, so that a tracer can follow it.
  int64_t derive(DimExpr::Kind kind, int64_t a, int64_t b);
  int64_t divided(int64_t dim, int64_t by) {
    return by == 1 ? dim : derive(DimExpr::Kind::kQuotient, dim, by);
  }
  int64_t name_dimension(const DimExpr& expr = {}) {
    dim_exprs.push_back(expr);
    return kFirstName + (std::ssize(dim_exprs) - 1);
  }

  // Returns an attribute that names an axis of `shape`, from either end. Refuses one that is out of
  // range.
  int axis_attr(int index, const Shape& shape) const;

  // Adds a tensor of this shape to an output. The type comes from the matching dtype row.
  void yield(int output, const Shape& shape) {
    outputs[output].emplace_back(storage_of(output_dtypes[output]), shape);
  }

  // These throw an Error, or record a warning. The pieces of `why` are joined only when needed.
  template <class... Pieces>
  [[noreturn, gnu::cold]] void refuse(std::string_view parameter, const Pieces&... why) const {
    throw Error(Error::Kind::kValue, op.name, parameter, concat(why...));
  }
  template <class... Pieces>
  [[noreturn, gnu::cold]] void refuse_type(std::string_view parameter, const Pieces&... why) const {
    throw Error(Error::Kind::kType, op.name, parameter, concat(why...));
  }
  template <class... Pieces>
  void require(bool holds, std::string_view parameter, const Pieces&... why) const {
    if (!holds) refuse(parameter, why...);
  }
  template <class... Pieces>
  [[gnu::cold]] void warn(std::string_view parameter, const Pieces&... why) {
    warnings.push_back(concat(op.name, ": ", parameter, " ", why...));
  }

  // Refuses an input, if present, that has none of these shapes. `when` says why it must.
  template <class... Pieces>
  void require_shape(int input, std::initializer_list<Shape> shapes, const Pieces&... when) const {
    if (!has(input)) return;
    for (const Shape& expected : shapes) {
      if (agree(shape(input), expected)) return;
    }
    std::vector<Shape> distinct;
    std::ranges::unique_copy(shapes, std::back_inserter(distinct));
    refuse(name(input), "must have shape ", any_of(distinct), when..., ", got ", shape(input));
  }

  // Makes a Shape of dims that were computed from `parameter`, which is blamed if it is too large.
  Shape checked_shape(std::string_view parameter, std::span<const int64_t> dims) const;
};

// Validates the call against its OpDef and describes the outputs. Reads no tensor's contents.
void check(Call& call);

// Checks a call that is going to run, and so needs memory behind its inputs.
void prepare(Call& call);

// Checks the caller's tensors, and makes them the outputs of a prepared call.
void bind_out(Call& call, Outputs out);

// Runs allocate(), which makes a result like this one, and names the result if it does not fit.
template <class Allocate>
auto allocating(std::string_view function, std::string_view result, const Tensor& like,
                const Allocate& allocate) {
  try {
    return allocate();
  } catch (const std::bad_alloc&) {
    throw OutOfMemory(function, result,
                      concat("does not fit in memory: ", like.dtype(), " of shape ", like.shape(),
                             " needs ", like.size() * like.item_size(), " bytes"));
  }
}

// Allocates the outputs of a prepared call.
void allocate_outputs(Call& call);

// Lists the tensors that a call writes: its outputs, and then the inputs that it mutates.
std::vector<const Operand*> written_operands(const Call& call);

// Computes the outputs of a prepared call. On a GPU it only queues the work.
void run(const Call& call);

// Says how a chip's version of each of a prepared call's written_operands compares with ours. The
// call must be on the CPU, as its tables are read.
std::vector<ChipResult> chip_results(const Call& call);

// Says how a checked call would run. The plan is empty while any dimension is unknown.
Explanation explain(const Call& call, Device device, const Machine& chip);

}  // namespace foothill
