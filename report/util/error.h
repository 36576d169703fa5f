/* Errors that travel up to main as values, and lines for stderr. */
#pragma once

#include "report/util/status.h"

#include <stdbool.h>

enum { ERROR_MAX_BYTES = 8192 };

struct error {
    char message[ERROR_MAX_BYTES];
};

void error_format(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Sets the message and is false, so that a failure reads `return FAIL(error, ...)`. */
#define FAIL(error, ...) (error_format(error, __VA_ARGS__), false)

/* Puts "SUBJECT: " before the message. */
void error_name_subject(struct error *error, const char *subject);

/* Prints "hprof: MESSAGE" on stderr as one line, with control characters escaped. */
void notice(const char *format, ...) __attribute__((format(printf, 1, 2)));
