/* The tool's side of base/request_protocol.h. */
#pragma once

#include "base/request_protocol.h"
#include "report/util/error.h"

#include <sys/types.h>

enum { REQUEST_DEFAULT_TIMEOUT_SECONDS = 10 };

struct request_answer;

struct request {
    pid_t pid; /* that of `hprof run` is replaced by its command's */
    int timeout_seconds;
    struct request_form form; /* the question, and then the answer */
    /* Is called as soon as the answer has data. They count only if request_send then succeeds. */
    void (*take_data)(struct request_answer *answer, void *context);
    void *context;
};

/* These take a command's argument. False after a notice. */
bool request_parse_pid(const char *text, struct request *request);
bool request_parse_timeout(const char *text, struct request *request);

/* Waits for the answer and prints the process's messages. False unless the outcome is OUTCOME_DONE
 * or OUTCOME_LEAKS. */
bool request_send(struct request *request, struct error *error);

/* For take_data. Waits for more while the process writes, and returns 0 at the end. What has been
 * read is dropped from the form, to spare its memory. */
ssize_t request_read_data(struct request_answer *answer, void *buffer, size_t bytes);
