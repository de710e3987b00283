// Keeping an executor, and moving its tensors.
#include "executor.h"

namespace foothill::acl {
namespace {

enum Among { kInputs = 1, kOutputs = 2, kBoth = kInputs | kOutputs };

std::shared_ptr<Launch> launch_of(const aclOpExecutor* executor) {
  return Handles<Launch>::get(executor, "executor", ACLNN_ERR_INNER_NULLPTR, ACLNN_ERR_INNER);
}

std::vector<Parameter*> parameters(Launch& launch, Among among) {
  std::vector<Parameter*> found;
  for (const Among side : {kInputs, kOutputs}) {
    if ((among & side) == 0) continue;
    for (Parameter& each : side == kInputs ? launch.inputs : launch.outputs) found.push_back(&each);
  }
  return found;
}

// Sets a tensor's address, in its descriptor and in the executor. `by_index` finds the member if
// the descriptor is not one that the executor was made with.
template <class Find>
void move(Launch& launch, const void* tensor, void* addr, const Find& by_index) {
  const auto descriptor = Handles<Descriptor>::get(tensor, "tensor", ACLNN_ERR_INNER_NULLPTR);
  std::vector<Parameter::Member*> members;
  for (Parameter* parameter : parameters(launch, kBoth)) {
    for (Parameter::Member& member : parameter->members) {
      if (member.handle == tensor) members.push_back(&member);
    }
  }
  if (members.empty()) members.push_back(&by_index());
  for (Parameter::Member* member : members) member->descriptor.data = addr;
  descriptor->data = addr;
}

void move_tensor(const aclOpExecutor* executor, Among among, size_t index, const aclTensor* tensor,
                 void* addr) {
  const auto launch = launch_of(executor);
  move(*launch, tensor, addr, [&]() -> Parameter::Member& {
    size_t left = index;
    for (Parameter* parameter : parameters(*launch, among)) {
      if (left < parameter->members.size()) return parameter->members[left];
      require(left > 0, ACLNN_ERR_PARAM_INVALID, "index ", index, " is that of ", parameter->name,
              ", which is absent");
      left -= std::max<size_t>(parameter->members.size(), 1);
    }
    throw Failure(ACLNN_ERR_PARAM_INVALID,
                  concat("index must be below ", index - left, ", got ", index));
  });
}

void move_member(const aclOpExecutor* executor, Among among, size_t index, size_t member,
                 const aclTensorList* tensors, void* addr) {
  const auto launch = launch_of(executor);
  const auto list = Handles<TensorList>::get(tensors, "tensors", ACLNN_ERR_INNER_NULLPTR);
  const auto require_member_of = [&](size_t size) {
    require(member < size, ACLNN_ERR_PARAM_INVALID, "relativeIndex must be below ", size, ", got ",
            member);
  };
  require_member_of(list->members.size());
  move(*launch, list->members[member], addr, [&]() -> Parameter::Member& {
    const std::vector<Parameter*> all = parameters(*launch, among);
    require(index < all.size(), ACLNN_ERR_PARAM_INVALID, "irIndex must be below ", all.size(),
            ", got ", index);
    require_member_of(all[index]->members.size());
    return all[index]->members[member];
  });
}

}  // namespace

extern "C" {

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor) {
  return guarded(__func__, [&] { launch_of(executor)->repeatable = true; });
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor) {
  return guarded(__func__, [&] {
    launch_of(executor);
    Handles<Launch>::remove(executor);
  });
}

#define FOOTHILL_UPDATES(prefix, side, among)                                                     \
  aclnnStatus prefix##Set##side##TensorAddr(aclOpExecutor* executor, size_t index,                \
                                            aclTensor* tensor, void* addr) {                      \
    return guarded(__func__, [&] { move_tensor(executor, among, index, tensor, addr); });         \
  }                                                                                               \
  aclnnStatus prefix##SetDynamic##side##TensorAddr(aclOpExecutor* executor, size_t irIndex,       \
                                                   size_t relativeIndex, aclTensorList* tensors,  \
                                                   void* addr) {                                  \
    return guarded(__func__,                                                                      \
                   [&] { move_member(executor, among, irIndex, relativeIndex, tensors, addr); }); \
  }

FOOTHILL_UPDATES(acl, Input, kInputs)
FOOTHILL_UPDATES(acl, Output, kOutputs)
FOOTHILL_UPDATES(acl, , kBoth)
FOOTHILL_UPDATES(Acl, Input, kInputs)
FOOTHILL_UPDATES(Acl, Output, kOutputs)
FOOTHILL_UPDATES(Acl, , kBoth)

}  // extern "C"

}  // namespace foothill::acl
