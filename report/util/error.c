#include "report/util/error.h"

#include "report/util/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void error_format(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof(error->message), format, arguments);
    va_end(arguments);
}

void error_name_subject(struct error *error, const char *subject)
{
    struct error cause = *error;
    error_format(error, "%s: %s", subject, cause.message);
}

void notice(const char *format, ...)
{
    char message[ERROR_MAX_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);

    char *printable = text_printable(message);
    fprintf(stderr, "hprof: %s\n", printable);
    free(printable);
}
