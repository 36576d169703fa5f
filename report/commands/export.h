/* hprof export: finished intervals as the requests that Pyroscope and Parca take. */
#pragma once

/* Takes the arguments after "hprof", and returns the exit status. */
int command_export(int argc, char **argv);
