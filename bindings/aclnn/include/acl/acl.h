// Foothill's implementation of the Ascend runtime's interface, on the host.
#ifndef FOOTHILL_ACL_ACL_H_
#define FOOTHILL_ACL_ACL_H_

#include "acl_rt.h"

#ifdef __cplusplus
extern "C" {
#endif

aclError aclInit(const char* configPath);  // the file is not read
aclError aclFinalize(void);

// Returns why this thread's last call failed, or null. Reading clears it, and it lasts until the
// next read.
const char* aclGetRecentErrMsg(void);

#ifdef __cplusplus
}
#endif

#endif
