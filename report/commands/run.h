/* `hprof run -- COMMAND`: runs a command under both profilers, and prints a summary. */
#pragma once

/* argv[0] is "run". Returns the command's status, or dies of the signal that it died of. */
int command_run(int argc, char **argv);
