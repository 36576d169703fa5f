/* Answers `hprof dump`, in a signal handler on whichever thread the kernel picks.
 * base/tool_protocol.h describes the exchange. */
#pragma once

void dump_requests_listen(void);
