/* Waiting for input as a read would, without reading. Safe anywhere; keeps errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Also true at the end of the input, and after an error. */
bool input_is_ready(int file);

enum input_call {
    INPUT_NO_WAIT,
    INPUT_SHORT_READ, /* too short for any event */
    INPUT_READ,
    INPUT_RECEIVE,
    INPUT_ACCEPT,
};

/* Whether the call would wait for just as long as poll does, and not fail at once. */
bool input_waits_like_poll(int file, enum input_call call);

/* A pseudo-terminal that gives whole lines. */
bool input_is_typed_by_line(int file);

/* The caller has blocked these signals. True if the time has passed with no input and none of them
 * pending. */
bool input_stays_idle(int file, uint64_t signals, int64_t time_ns);

/* Whether one of these is pending, and its handler would make a read fail with EINTR. */
bool input_is_interrupted_by(uint64_t signals);
