/* Finds the hprof program and asks it about frames, as base/frame_protocol.h describes.
 * Safe in signal handlers, on a side stack. */
#pragma once

#include "base/own_array.h"

/* False if no program gave an answer that starts with the greeting. */
bool leak_tool_ask(const char *option, const struct own_array *questions,
                   struct own_array *answers);
