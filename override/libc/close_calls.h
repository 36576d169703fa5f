#pragma once

/* For syscall(), which they answer as libc's would. */
long close_calls_raw_close(int descriptor);
long close_calls_raw_close_range(unsigned first, unsigned last, int flags);
