/* Finds the processes that were launched and never started with the library. */
#pragma once

typedef void unseen_visitor(const char *binary, const char *reason, void *context);

/* Reads the folder of records, and visits once for each such launch. */
void launches_each_unseen(const char *folder, unseen_visitor *visit, void *context);
