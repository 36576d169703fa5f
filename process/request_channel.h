/* Carries the tool's requests into the process and the answers out; base/request_protocol.h
 * describes the exchange. It all runs in a signal handler, on whichever thread the kernel picks. */
#pragma once

#include "base/os/descriptor.h"
#include "base/request_protocol.h"

#include <ucontext.h>

struct request {
    struct request_form form;
    int descriptor; /* of the form; this thread's messages go there */
    struct file_identity identity;
    const ucontext_t *context;
};

/* Runs with every signal blocked, maybe on a tiny stack. Returns the outcome, or OUTCOME_PENDING if
 * it has called request_finish, or a copy of the process will. */
typedef enum request_outcome request_server(struct request *request);

/* With NULL, requests are dropped. */
void request_channel_listen(request_server *chosen);

/* Whatever is written to the descriptor from now on is data for the tool, and no message. */
void request_begin_data(struct request *request);
void request_finish(struct request *request, enum request_outcome outcome);

void request_channel_after_fork_in_child(void);
