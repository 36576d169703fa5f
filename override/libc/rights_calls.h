/* For a change of user through libc's `syscall`. Safe in signal handlers and vfork children. */
#pragma once

#include <sys/types.h>

/* Such a call changes one thread only, so the files stay open afterwards. */
void rights_calls_before_raw_change(uid_t effective);
