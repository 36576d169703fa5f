/* The commands that ask a running process to do something. Each returns the exit status. */
#pragma once

int command_dump(int argc, char **argv);
int command_start(int argc, char **argv);
int command_stop(int argc, char **argv);
int command_trim(int argc, char **argv);
