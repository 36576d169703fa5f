/* The temporary folder through which a run's processes report verdicts and crashes. Its contents
 * are described in base/tool_protocol.h. */
#pragma once

#include "base/tool_protocol.h"
#include "report/util/error.h"
#include "report/util/memory.h"

/* Makes it, and names it in the environment. Returns its path, or NULL. */
char *records_open(bool wants_verdicts, struct error *error);
/* Removes it, and frees the path. */
void records_close(char *folder);

typedef void event_visitor(enum run_event event, const char *id, const char *binary, void *context);
void records_each_event(const char *folder, event_visitor *visit, void *context);

/* Whether the program that started with this ID, or a child that it forked, is still running. */
bool records_show_life(const char *folder, const char *id);
/* Waits half a second at most for all to end. Some helpers do so just after the command, as
 * Python's fork server does. */
void records_await_stragglers(const char *folder);

/* The paths of the files with this suffix, oldest process first. */
typedef ARRAY(char *) record_list;
record_list records_list(const char *folder, const char *suffix);
void record_list_free(record_list *list);

/* Prints the signal and stack of the processes that crashed. Returns how many there are. */
size_t records_print_crashes(const char *folder);
