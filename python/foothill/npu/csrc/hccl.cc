#include "hccl.h"

#include <ATen/core/LegacyTypeDispatch.h>

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <utility>
#include <vector>

#include "device.h"
#include "graph.h"
#include "tensor.h"

namespace foothill::npu {
namespace {
namespace hccl {

using Counts = std::vector<int64_t>;
using Gloo = c10::intrusive_ptr<c10d::Backend>;
using ReduceOp = c10d::ReduceOp;
using Tensor = at::Tensor;
using Tensors = std::vector<Tensor>;
using WorkPtr = c10::intrusive_ptr<c10d::Work>;

py::object python(const char* function) {
  return py::module_::import("foothill.npu._distributed").attr(function);
}

// gloo sees only buffers: flat tensors on the host, each with the values of several tensors.

int64_t numel(at::TensorList tensors) {
  int64_t count = 0;
  for (const Tensor& tensor : tensors) count += tensor.numel();
  return count;
}

Tensor buffer_for(const Tensors& tensors, at::ScalarType type) {
  return at::empty({numel(tensors)}, type);
}

Tensor pack(const Tensors& tensors, at::ScalarType type) {
  const Tensor buffer = buffer_for(tensors, type);
  int64_t offset = 0;
  for (const Tensor& tensor : tensors) {
    buffer.narrow(0, offset, tensor.numel()).view(tensor.sizes()).copy_(tensor);
    offset += tensor.numel();
  }
  return buffer;
}

void unpack(const Tensor& buffer, const Tensors& tensors, int64_t offset = 0) {
  for (const Tensor& tensor : tensors) {
    tensor.copy_(buffer.narrow(0, offset, tensor.numel()).view(tensor.sizes()));
    offset += tensor.numel();
  }
}

// Sends `inputs[r]` to rank r, and receives `outputs[r]` from it. Any of them may be empty.
void exchange(const Gloo& gloo, const Tensors& outputs, const Tensors& inputs) {
  const at::ScalarType type = inputs[0].scalar_type();
  Counts output_bytes, input_bytes;  // As bytes, gloo carries the dtypes that it does not know.
  for (const Tensor& output : outputs) output_bytes.push_back(output.nbytes());
  for (const Tensor& input : inputs) input_bytes.push_back(input.nbytes());
  const Tensor buffer = buffer_for(outputs, type);
  Tensor received = buffer.view(at::kByte), sent = pack(inputs, type).view(at::kByte);
  gloo->alltoall_base(received, sent, output_bytes, input_bytes)->wait();
  unpack(buffer, outputs);
}

// Returns a buffer with `inputs` reduced over the ranks.
Tensor reduce_all(const Gloo& gloo, const Tensors& inputs, const ReduceOp& op) {
  const at::ScalarType type = inputs[0].scalar_type();
  Tensors buffer{pack(inputs, type == at::kBool || type == at::kShort ? at::kInt : type)};
  if (op.op_ == ReduceOp::PREMUL_SUM) {
    const auto& factor = static_cast<const c10d::NCCLPreMulSumSupplement&>(*op.supplement_);
    buffer[0].mul_(factor.tensor_factor.defined() ? factor.tensor_factor.item<double>()
                                                  : factor.double_factor);
  }
  c10d::AllreduceOptions options;
  if (op.op_ != ReduceOp::AVG && op.op_ != ReduceOp::PREMUL_SUM) options.reduceOp = op;
  gloo->allreduce(buffer, options)->wait();
  if (op.op_ != ReduceOp::AVG) return buffer[0];
  return at::isFloatingType(type) ? buffer[0].div_(gloo->getSize())
                                  : buffer[0].div_(gloo->getSize(), "trunc");
}

// Runs `work`, which writes the backing tensors `outputs`, or leaves it to a graph's replay.
void submit(const char* name, const Tensors& outputs, std::function<void()> work) {
  auto unobserved = [work = std::move(work)] {
    const at::AutoDispatchBelowADInplaceOrView guard;  // A collective counts in no version.
    const c10::impl::ExcludeDispatchKeyGuard modes(c10::autocast_dispatch_keyset | c10::python_ks);
    work();
  };
  if (Graph* graph = Graph::capturing()) return graph->defer(name, std::move(unobserved), outputs);
  unobserved();
}

// Checks the operands of one call as torch_npu does, and gives their backing tensors.
class Call {
 public:
  Call(const char* name, int ranks) : name(name), ranks_(ranks) {
    claim_device();
    TORCH_CHECK(Graph::updating() == nullptr, name, ": a graph cannot update a collective");
  }

  Tensor one(const char* parameter, const Tensor& tensor) {
    Tensor backing = dense(parameter, tensor);
    TORCH_CHECK_VALUE(tensor.is_contiguous(tensor.suggest_memory_format()), name, ": ", parameter,
                      " must be contiguous, got strides ", tensor.strides());
    return backing;
  }

  Tensor only(const char* parameter, const Tensors& tensors) {
    TORCH_CHECK_VALUE(tensors.size() == 1, name, ": ", parameter, " must be one tensor, got ",
                      tensors.size());
    return one(parameter, tensors[0]);
  }

  Tensors many(const char* parameter, const Tensors& tensors) {
    TORCH_CHECK_VALUE(!tensors.empty(), name, ": ", parameter, " must not be empty");
    Tensors backing;
    for (const Tensor& tensor : tensors) backing.push_back(dense(parameter, tensor));
    return backing;
  }

  // Takes a tensor for each rank. That of `rank` does not travel, and is the size of `own`.
  Tensors per_rank(const char* parameter, const Tensors& tensors, int rank, const Tensor& own) {
    TORCH_CHECK_VALUE(std::ssize(tensors) == ranks_, name, ": ", parameter, " must have ", ranks_,
                      " tensors, one for each rank, got ", tensors.size());
    TORCH_CHECK_VALUE(tensors[rank].numel() == own.numel(), name, ": ", parameter, "[", rank,
                      "] must have ", own.numel(), " elements, got ", tensors[rank].numel());
    return many(parameter, tensors);
  }

  // Takes a tensor that holds as much as `part` for each rank, and returns those parts.
  Tensors parts(const char* parameter, const Tensor& whole, const Tensor& part) {
    const Tensor backing = one(parameter, whole);
    TORCH_CHECK_VALUE(whole.numel() == ranks_ * part.numel(), name, ": ", parameter, " must have ",
                      ranks_, " x ", part.numel(), " elements, got ", whole.numel());
    return backing.as_strided({ranks_, part.numel()}, {part.numel(), 1}).unbind();
  }

  // Takes a tensor with `sizes[r]` rows for rank r, or as many for each if there are no sizes.
  Tensors rows(const char* parameter, const Tensor& whole, Counts sizes) {
    const Tensor backing = one(parameter, whole);
    TORCH_CHECK_VALUE(whole.dim() > 0, name, ": ", parameter, " must have rows, got a 0-d tensor");
    if (sizes.empty()) sizes.assign(ranks_, whole.size(0) / ranks_);
    TORCH_CHECK_VALUE(std::ssize(sizes) == ranks_ && std::ranges::min(sizes) >= 0 &&
                          c10::sum_integers(sizes) == whole.size(0),
                      name, ": ", parameter, "_split_sizes must share out ", whole.size(0),
                      " rows among ", ranks_, " ranks, got ", c10::IntArrayRef(sizes));
    return backing.split_with_sizes(sizes);
  }

  int rank(const char* parameter, int64_t rank) const {
    TORCH_CHECK_VALUE(rank >= 0 && rank < ranks_, name, ": ", parameter, " must be from 0 to ",
                      ranks_ - 1, ", got ", rank);
    return static_cast<int>(rank);
  }

  // Call this after taking an operand.
  ReduceOp reduction(const ReduceOp& op) const {
    TORCH_CHECK_VALUE(op.op_ < ReduceOp::BAND || op.op_ > ReduceOp::BXOR, name,
                      ": op must not be BAND, BOR or BXOR, which HCCL lacks");
    const at::ScalarType type = first_.scalar_type();
    TORCH_CHECK_TYPE(op.op_ != ReduceOp::PREMUL_SUM || at::isFloatingType(type), name,
                     ": op PREMUL_SUM needs a floating dtype, got ", type);
    if (type != at::kFloat && type != at::kHalf && type != at::kBFloat16) {
      const py::gil_scoped_acquire gil;
      python("review_reduction")(name, type, op.op_ == ReduceOp::AVG);
    }
    return op;
  }

  const char* const name;

 private:
  Tensor dense(const char* parameter, const Tensor& tensor) {
    TORCH_CHECK_VALUE(tensor.is_privateuseone(), name, ": ", parameter, " must be on the npu, got ",
                      tensor.device());
    if (!first_.defined()) first_ = tensor;
    TORCH_CHECK_VALUE(tensor.device() == first_.device(), name, ": ", parameter, " must be on ",
                      first_.device(), ", got ", tensor.device());
    TORCH_CHECK_TYPE(tensor.dtype() == first_.dtype(), name, ": ", parameter, " must be ",
                     first_.scalar_type(), ", got ", tensor.scalar_type());
    TORCH_CHECK_VALUE(tensor.is_non_overlapping_and_dense(), name, ": ", parameter,
                      " must be contiguous, got strides ", tensor.strides());
    Tensor backing = unwrap(tensor);
    Graph::check_ready(name, backing);
    return backing;
  }

  const int ranks_;
  Tensor first_;
};

// A send or a receive. It cannot block, since its peer may have to start another one first.
class Transfer {
 public:
  // gloo finishes a transfer only for a thread that waits, and abandons one that is dropped.
  void start(WorkPtr work, std::function<void()> deliver) {
    std::packaged_task<void()> wait(
        [work = std::move(work)]() mutable { std::exchange(work, {})->wait(); });
    done_ = wait.get_future();
    deliver_ = std::move(deliver);
    std::thread(std::move(wait)).detach();
  }

  // Says whether it is over within `timeout`, or waits until it is if there is none.
  bool finish(std::optional<std::chrono::milliseconds> timeout = {}) {
    if (!done_.valid()) return true;
    if (timeout && done_.wait_for(*timeout) == std::future_status::timeout) return false;
    done_.get();
    deliver_();
    return true;
  }

 private:
  std::future<void> done_;
  std::function<void()> deliver_;
};
using Transfers = std::vector<std::shared_ptr<Transfer>>;

// What a call returns. Only its transfers can still be under way.
class Work final : public c10d::Work {
 public:
  explicit Work(Tensors results, Transfers transfers = {})
      : results_(std::move(results)), transfers_(std::move(transfers)) {}

  bool isCompleted() override {
    return std::ranges::all_of(transfers_, [](auto& x) { return x->finish(kNoTimeout); });
  }

  bool wait(std::chrono::milliseconds timeout) override {
    for (const auto& transfer : transfers_) {
      submit("wait", {}, [=] {
        TORCH_CHECK(timeout == kNoTimeout ? transfer->finish() : transfer->finish(timeout),
                    "wait: the peer did not answer within ", timeout.count(), " ms");
      });
    }
    return true;
  }

  Tensors result() override { return results_; }

  c10::intrusive_ptr<c10::ivalue::Future> getFuture() override {
    wait(kNoTimeout);
    auto future = c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors());
    future->markCompleted(results_);
    return future;
  }

 private:
  Tensors results_;
  Transfers transfers_;
};

class Backend final : public c10d::Backend {
 public:
  Backend(Gloo gloo, std::string comm_name)
      : c10d::Backend(gloo->getRank(), gloo->getSize()),
        gloo_(std::move(gloo)),
        comm_name_(std::move(comm_name)) {}

  const std::string& comm_name() const { return comm_name_; }
  const std::string getBackendName() const override { return "hccl"; }
  c10::intrusive_ptr<Options> getBackendOptions() override { return gloo_->getBackendOptions(); }
  void setTimeout(std::chrono::milliseconds timeout) override { gloo_->setTimeout(timeout); }
  void setSequenceNumberForGroup() override {}
  uint64_t getSequenceNumberForGroup() override { return gloo_->getSequenceNumberForGroup(); }

  WorkPtr barrier(const c10d::BarrierOptions& options) override {
    TORCH_CHECK(Graph::capturing() == nullptr,
                "barrier makes the host wait, so a graph cannot capture it");
    synchronize();
    gloo_->barrier(options)->wait();
    return done({});
  }

  WorkPtr broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) override {
    Call call("broadcast", size_);
    const Tensor tensor = call.only("tensor", tensors);
    const bool is_root = call.rank("src", options.rootRank) == rank_;
    submit(call.name, is_root ? Tensors() : Tensors{tensor}, [=, gloo = gloo_] {
      const Tensor buffer = pack({tensor}, tensor.scalar_type());
      Tensors bytes{buffer.view(at::kByte)};
      gloo->broadcast(bytes, options)->wait();
      if (!is_root) unpack(buffer, {tensor});
    });
    return done(tensors);
  }

  WorkPtr allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) override {
    Call call("all_reduce", size_);
    const Tensors backing{call.only("tensor", tensors)};
    submit_reduction(call, options.reduceOp, backing, backing);
    return done(tensors);
  }

  WorkPtr allreduce_coalesced(Tensors& tensors,
                              const c10d::AllreduceCoalescedOptions& options) override {
    Call call("all_reduce_coalesced", size_);
    const Tensors backing = call.many("tensors", tensors);
    submit_reduction(call, options.reduceOp, backing, backing);
    return done(tensors);
  }

  WorkPtr reduce(Tensors& tensors, const c10d::ReduceOptions& options) override {
    Call call("reduce", size_);
    const Tensors backing{call.only("tensor", tensors)};
    const bool is_root = call.rank("dst", options.rootRank) == rank_;
    submit_reduction(call, options.reduceOp, is_root ? backing : Tensors(), backing);
    return done(tensors);
  }

  WorkPtr reduce_scatter(Tensors& outputs, std::vector<Tensors>& inputs,
                         const c10d::ReduceScatterOptions& options) override {
    Call call("reduce_scatter", size_);
    const Tensor output = call.only("output", outputs);
    const Tensors parts = call.per_rank("input_list", inputs.at(0), rank_, output);
    const int64_t offset = numel(at::TensorList(parts).slice(0, rank_));
    submit_reduction(call, options.reduceOp, {output}, parts, offset);
    return done(outputs);
  }

  WorkPtr allgather(std::vector<Tensors>& outputs, Tensors& inputs,
                    const c10d::AllgatherOptions& /*options*/) override {
    Call call("all_gather", size_);
    const Tensor input = call.only("tensor", inputs);
    const Tensors parts = call.per_rank("tensor_list", outputs.at(0), rank_, input);
    submit_exchange(call, parts, Tensors(size_, input));
    return done(outputs[0]);
  }

  WorkPtr gather(std::vector<Tensors>& outputs, Tensors& inputs,
                 const c10d::GatherOptions& options) override {
    Call call("gather", size_);
    const Tensor input = call.only("tensor", inputs);
    const int root = call.rank("dst", options.rootRank);
    Tensors sent = nothing(input), received = sent;
    sent[root] = input;
    if (rank_ == root) received = call.per_rank("gather_list", outputs.at(0), rank_, input);
    submit_exchange(call, received, sent);
    return done(rank_ == root ? outputs[0] : Tensors());
  }

  WorkPtr scatter(Tensors& outputs, std::vector<Tensors>& inputs,
                  const c10d::ScatterOptions& options) override {
    Call call("scatter", size_);
    const Tensor output = call.only("tensor", outputs);
    const int root = call.rank("src", options.rootRank);
    Tensors sent = nothing(output), received = sent;
    received[root] = output;
    if (rank_ == root) sent = call.per_rank("scatter_list", inputs.at(0), rank_, output);
    submit_exchange(call, received, sent);
    return done(outputs);
  }

  WorkPtr alltoall(Tensors& outputs, Tensors& inputs,
                   const c10d::AllToAllOptions& /*options*/) override {
    Call call("all_to_all", size_);
    const Tensor own = std::ssize(inputs) > rank_ ? inputs[rank_] : Tensor();
    const Tensors sent = call.per_rank("input_tensor_list", inputs, rank_, own);
    submit_exchange(call, call.per_rank("output_tensor_list", outputs, rank_, own), sent);
    return done(outputs);
  }

  // torch is renaming the next five. Without `override` they still compile once an old name is
  // gone. NOLINTBEGIN(modernize-use-override)

  WorkPtr alltoall_base(Tensor& output, Tensor& input, Counts& output_sizes, Counts& input_sizes,
                        const c10d::AllToAllOptions& /*options*/) {
    Call call("all_to_all_single", size_);
    const Tensors sent = call.rows("input", input, input_sizes);
    const Tensors received = call.rows("output", output, output_sizes);
    TORCH_CHECK_VALUE(received[rank_].numel() == sent[rank_].numel(), call.name,
                      ": output_split_sizes must give this rank the ", sent[rank_].numel(),
                      " elements that it sends itself, got ", received[rank_].numel());
    submit_exchange(call, received, sent);
    return done({output});
  }

  WorkPtr _allgather_base(Tensor& output, Tensor& input,
                          const c10d::AllgatherOptions& /*options*/) {
    Call call("all_gather_into_tensor", size_);
    const Tensor part = call.one("input_tensor", input);
    submit_exchange(call, call.parts("output_tensor", output, part), Tensors(size_, flat(part)));
    return done({output});
  }

  WorkPtr _reduce_scatter_base(Tensor& output, Tensor& input,
                               const c10d::ReduceScatterOptions& options) {
    Call call("reduce_scatter_tensor", size_);
    const Tensor part = call.one("output", output);
    submit_reduction(call, options.reduceOp, {flat(part)}, call.parts("input", input, part),
                     rank_ * part.numel());
    return done({output});
  }

  WorkPtr allgather_into_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                          const c10d::AllgatherOptions& options) {
    for (size_t i = 0; i < inputs.size(); ++i) _allgather_base(outputs.at(i), inputs[i], options);
    return done(outputs);
  }

  WorkPtr reduce_scatter_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                          const c10d::ReduceScatterOptions& options) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      _reduce_scatter_base(outputs.at(i), inputs[i], options);
    }
    return done(outputs);
  }
  // NOLINTEND(modernize-use-override)

  // HCCL has no tags: two ranks' messages arrive in the order in which they were sent.

  WorkPtr send(Tensors& tensors, int peer, int /*tag*/) override {
    Call call("send", size_);
    const Tensor tensor = call.only("tensor", tensors);
    const auto transfer = transfer_with(call, "dst", peer);
    submit(call.name, {}, [=, gloo = gloo_] {
      Tensors buffer{pack({tensor}, tensor.scalar_type())};
      transfer->start(gloo->send(buffer, peer, 0), [] {});
    });
    return c10::make_intrusive<Work>(tensors, Transfers{transfer});
  }

  WorkPtr recv(Tensors& tensors, int peer, int /*tag*/) override {
    Call call("recv", size_);
    const Tensor tensor = call.only("tensor", tensors);
    const auto transfer = transfer_with(call, "src", peer);
    submit(call.name, {tensor}, [=, gloo = gloo_] {
      Tensors buffer{buffer_for({tensor}, tensor.scalar_type())};
      transfer->start(gloo->recv(buffer, peer, 0), [=] {
        const at::AutoDispatchBelowADInplaceOrView guard;  // isCompleted delivers too.
        unpack(buffer[0], {tensor});
      });
    });
    return c10::make_intrusive<Work>(tensors, Transfers{transfer});
  }

  WorkPtr recvAnysource(Tensors& /*tensors*/, int /*tag*/) override {
    TORCH_CHECK_VALUE(false, "recv: src must be given, since HCCL cannot receive from any rank");
  }

  void startCoalescing() override { coalesced_.emplace(); }
  WorkPtr endCoalescing() override {
    return c10::make_intrusive<Work>(Tensors(), std::exchange(coalesced_, {}).value());
  }

 private:
  static WorkPtr done(Tensors results) { return c10::make_intrusive<Work>(std::move(results)); }

  // Returns a dense tensor's values in the order of its memory, which is how a chip sends them.
  static Tensor flat(const Tensor& tensor) { return tensor.as_strided({tensor.numel()}, {1}); }

  Tensors nothing(const Tensor& like) const { return Tensors(size_, like.new_empty({0})); }

  void submit_exchange(const Call& call, const Tensors& outputs, const Tensors& inputs) const {
    submit(call.name, outputs, [=, gloo = gloo_] { exchange(gloo, outputs, inputs); });
  }

  // `outputs` get the elements of the reduced `inputs` from `offset` on.
  void submit_reduction(const Call& call, const ReduceOp& op, const Tensors& outputs,
                        const Tensors& inputs, int64_t offset = 0) const {
    submit(call.name, outputs, [=, gloo = gloo_, op = call.reduction(op)] {
      unpack(reduce_all(gloo, inputs, op), outputs, offset);
    });
  }

  std::shared_ptr<Transfer> transfer_with(const Call& call, const char* parameter, int peer) {
    TORCH_CHECK_VALUE(call.rank(parameter, peer) != rank_, call.name, ": ", parameter,
                      " must be another rank, got ", peer);
    auto transfer = std::make_shared<Transfer>();
    if (coalesced_) coalesced_->push_back(transfer);
    return transfer;
  }

  const Gloo gloo_;
  const std::string comm_name_;
  std::optional<Transfers> coalesced_;
};

}  // namespace hccl
}  // namespace

void bind_hccl(py::module_& module) {
  using hccl::Backend;
  py::class_<Backend, c10d::Backend, c10::intrusive_ptr<Backend>>(
      module, "ProcessGroupHCCL", py::release_gil_before_calling_cpp_dtor())
      .def(py::init([](const py::args& args, const py::kwargs& kwargs) {
        const py::tuple parts = hccl::python("connect")(*args, **kwargs);
        return c10::make_intrusive<Backend>(parts[0].cast<hccl::Gloo>(),
                                            parts[1].cast<std::string>());
      }))
      .def(
          "get_hccl_comm_name", [](const Backend& self, int, bool) { return self.comm_name(); },
          py::arg("rankid"), py::arg("init_comm") = true);
}

}  // namespace foothill::npu
