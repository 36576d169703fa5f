/* `hprof holders`, and its form for the library. Each returns the exit status. */
#pragma once

int command_holders(int argc, char **argv);
int command_convert_holders(int argc, char **argv);
