// The checks that follow from an OpDef's data.
#include "core/call.h"
#include "core/float_environment.h"

namespace foothill {
namespace {

// Narrows the dtype rows one operand at a time, so that the first misfit is the one to blame.
class RowMatcher {
 public:
  explicit RowMatcher(const Call& call)
      : call_(call), rows_(call.op.rows_on(call.soc)), ruled_out_(rows_.size()) {}

  // Returns the dtypes that the remaining rows allow in this column.
  DTypes allowed(std::size_t column) const {
    DTypes allowed;
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      if (!ruled_out_[row]) allowed = allowed | rows_[row][column];
    }
    return allowed;
  }

  void narrow(std::size_t column, std::string_view parameter, DType dtype) {
    const auto fits = [&](const DTypeRow& row) { return row[column].contains(dtype); };
    if (!allowed(column).contains(dtype)) {
      const std::string chip = call_.on_chip() ? concat(" on ", call_.soc) : "";
      call_.refuse_type(parameter, "must be ", allowed(column), chip,
                        std::ranges::any_of(rows_, fits) ? " to go with the other types" : "",
                        ", got ", dtype);
    }
    for (std::size_t row = 0; row < rows_.size(); ++row) ruled_out_[row] |= !fits(rows_[row]);
  }

 private:
  const Call& call_;
  const std::vector<DTypeRow>& rows_;
  InlineArray<std::uint8_t, 64> ruled_out_;
};

void check_input(const Call& call, int index, RowMatcher& matcher) {
  const InputDef& def = call.op.inputs[index];
  if (!call.has(index)) {
    if (def.arity == Arity::kRequired) call.refuse_type(def.name, "is required");
    call.require(def.arity == Arity::kOptional, def.name, "must not be an empty list");
    return;
  }
  if (def.ignored_without && !call.has(*def.ignored_without)) return;
  matcher.narrow(index, def.name, call.dtype(index));
  for (const Tensor& tensor : call.inputs[index]) {
    if (tensor.dtype() != call.dtype(index)) {
      call.refuse_type(def.name, "must have one dtype throughout, got ", call.dtype(index), " and ",
                       tensor.dtype());
    }
    if (tensor.layout() == Tensor::Layout::kPacked && !def.may_be_packed) {
      call.refuse_type(def.name, "must not be a packed weight");
    }
    if (tensor.shape().ranked() && (tensor.rank() < def.min_rank || tensor.rank() > def.max_rank)) {
      const std::string up_to = def.max_rank > def.min_rank ? concat(" to ", def.max_rank) : "";
      call.refuse(def.name, "must have rank ", def.min_rank, up_to, ", got shape ", tensor.shape());
    }
  }
  if (call.op.check_input != nullptr) call.op.check_input(call, index);
}

}  // namespace

void check(Call& call) {
  const OpDef& op = call.op;
  for (std::size_t i = 0; i < op.attrs.size(); ++i) {
    if (op.attrs[i].required && !call.has_attr(i))
      call.refuse_type(op.attrs[i].name, "is required");
    const auto* choice = std::get_if<Choice>(&call.attrs[i]);
    if (choice != nullptr &&
        static_cast<std::size_t>(choice->index) >= op.attrs[i].choices.size()) {
      call.refuse(op.attrs[i].name, "must be ", any_of(op.attrs[i].choices), ", got ",
                  choice->index);
    }
  }
  RowMatcher matcher(call);
  for (std::size_t i = 0; i < op.outputs.size(); ++i) {
    if (const std::optional<int> attr = op.outputs[i].dtype_attr) {
      matcher.narrow(op.inputs.size() + i, op.attrs[*attr].name, call.attr<DType>(*attr));
    }
  }
  for (int i = 0; i < std::ssize(op.inputs); ++i) check_input(call, i, matcher);
  for (std::size_t i = 0; i < op.outputs.size(); ++i) {
    const std::optional<int> attr = op.outputs[i].dtype_attr;
    call.output_dtypes[i] =
        attr ? call.attr<DType>(*attr) : matcher.allowed(op.inputs.size() + i).first();
  }
  const StandardFloats standard_floats;  // attributes are judged as the kernels will see them
  op.infer(call);
}

}  // namespace foothill
