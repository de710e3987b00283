#pragma once

#include <string_view>

#include "acl/acl.h"

namespace foothill::acl {

// Returns the value of FOOTHILL_SOC, or an empty string.
std::string_view selected_soc();

// These throw unless the thread has a context, and unless the stream can be used.
void require_context();
void require_stream(aclrtStream stream);

// Says whether this is a stream that was created and not destroyed.
bool is_stream(aclrtStream stream);

}  // namespace foothill::acl
