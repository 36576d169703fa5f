/* Names the frames of the library's leak report, as base/frame_protocol.h describes. */
#pragma once

/* Returns the exit status. It takes no arguments. */
int command_symbolize(int argc, char **argv);
