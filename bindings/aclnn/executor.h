// An aclOpExecutor: a call that the first phase checked, and the second runs.
#pragma once

#include <map>

#include "core/call.h"
#include "descriptors.h"

namespace foothill::acl {

// Holds one tensor or list parameter of an entry, copied from the program's descriptors.
struct Parameter {
  struct Member {
    const void* handle;
    Descriptor descriptor;
  };

  enum class Fit {
    kExact,    // an output has the result's shape
    kSized,    // or as many elements
    kLeading,  // or at least as many, of which the first are written
    kUnused,   // or is not written at all
  };

  std::string_view name;
  std::vector<Member> members;  // none for an absent option
  Fit fit = Fit::kExact;
  bool narrows_int64 = false;  // an int64 table is let through, and its low halves count

  bool present() const { return !members.empty(); }
  DType dtype() const { return members[0].descriptor.element_type(name); }
};

Parameter required(std::string_view name, const aclTensor* tensor);
Parameter optional(std::string_view name, const aclTensor* tensor);
Parameter list(std::string_view name, const aclTensorList* tensors);

// Holds a call between its two phases. Inputs and outputs are in the order of the OpDef. Those that
// an entry lacks come last.
struct Launch {
  Launch(const OpDef& op, std::vector<Parameter> input_list, std::vector<Parameter> output_list);

  void set(std::string_view attr, Attr value);
  void choose(std::string_view attr, std::string_view parameter, std::string_view choice);

  // Checks the call, for the chip that the environment names. Reads no tensor's contents, and needs
  // no addresses. Returns the chip's warnings.
  std::vector<std::string> check();
  void run() const;

  Call prototype;  // with the attributes and the chip
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  // The entry's names for attributes, where they are not just the OpDef's in camel case.
  std::map<std::string_view, std::string_view> attr_names;
  bool warnings_fail = false;  // the chip's tiling fails on sizes that Foothill only warns of
  bool repeatable = false;
};

}  // namespace foothill::acl
