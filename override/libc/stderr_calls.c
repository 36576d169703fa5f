/* Stands in front of the calls by which a program closes or redirects its standard error. They are
 * as safe in signal handlers and vfork children as libc's. */
/* Or freopen would be declared under the name of freopen64. */
#undef _FILE_OFFSET_BITS

#include "base/message.h"
#include "process/lifecycle.h"
#include "process/next.h"

#include <stdio.h>
#include <unistd.h>

static int after_redirection(int descriptor)
{
    if (descriptor == STDERR_FILENO && profiles_belong_here())
        message_follow_stderr();
    return descriptor;
}

static FILE *after_reopening(FILE *stream)
{
    if (stream && stream == stderr)
        after_redirection(STDERR_FILENO);
    return stream;
}

EXPORT int dup2(int from, int to)
{
    return after_redirection(NEXT(dup2)(from, to));
}

EXPORT int dup3(int from, int to, int flags)
{
    return after_redirection(NEXT(dup3)(from, to, flags));
}

EXPORT FILE *freopen(const char *path, const char *mode, FILE *stream)
{
    return after_reopening(NEXT(freopen)(path, mode, stream));
}

EXPORT FILE *freopen64(const char *path, const char *mode, FILE *stream)
{
    return after_reopening(NEXT(freopen64)(path, mode, stream));
}

EXPORT int fclose(FILE *stream)
{
    if (stream == stderr)
        lifecycle_before_closing_stderr();
    return NEXT(fclose)(stream);
}
