/* `hprof dump PID`: asks a running process to write its profiles, or to check for leaks. */
#pragma once

/* argv[0] is "dump". Returns the exit status. */
int command_dump(int argc, char **argv);
