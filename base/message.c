#include "base/message.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "base/os/call_filter.h"
#include "base/os/descriptor.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "base/os/own_files.h"
#include "base/os/own_filters.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "hprof: "
enum { LINE_BYTES = 2048, NO_DESCRIPTOR = -1 };

static bool started;
static struct file_identity stderr_identity;
static struct file_identity followed_identity;
static char stderr_path[PATH_MAX];
static const char *log_path;
static struct file_identity first_log_identity;
static struct own_descriptor held_log;
static bool log_may_be_jailed;
static atomic_int held = NO_DESCRIPTOR;
static bool (*_Atomic would_disturb)(void);

static atomic_int diverted_thread;
static int diversion;
static struct file_identity diversion_identity;

void message_start(void)
{
    stderr_identity = descriptor_identity(STDERR_FILENO);
    started = true;
}

void message_note_stderr_path(void)
{
    if (descriptor_is(STDERR_FILENO, stderr_identity))
        file_read_link(OWN_STDERR_LINK, stderr_path);
}

static int open_log(const char *path)
{
    return descriptor_open(path, MESSAGE_LOG_FLAGS | O_CREAT);
}

int message_use_log(const char *path)
{
    int descriptor = open_log(path);
    if (descriptor < 0)
        return descriptor;
    first_log_identity = descriptor_identity(descriptor);
    descriptor_close(descriptor);
    log_path = path;
    return 0;
}

void message_drop_if(bool (*condition)(void))
{
    would_disturb = condition;
}

void message_insist(void)
{
    would_disturb = NULL;
}

void message_follow_stderr(void)
{
    struct file_status status;
    file_status_of(STDERR_FILENO, &status);
    if (status.type == S_IFREG)
        followed_identity = descriptor_identity(STDERR_FILENO);
}

void message_hold_stderr(void)
{
    if (!descriptor_is(held, stderr_identity) && descriptor_is(STDERR_FILENO, stderr_identity))
        held = descriptor_copy_high(STDERR_FILENO);
}

static void close_held(void)
{
    int descriptor = atomic_exchange(&held, NO_DESCRIPTOR);
    if (descriptor >= 0 && descriptor_is(descriptor, stderr_identity))
        descriptor_close(descriptor);
}

void message_release_stderr(void)
{
    if (descriptor_is(STDERR_FILENO, stderr_identity))
        close_held();
}

bool message_divert(int descriptor)
{
    if (!atomic_compare_exchange_strong(&diverted_thread, &(int){0}, os_thread_id()))
        return false;
    diversion = descriptor;
    diversion_identity = descriptor_identity(descriptor);
    return true;
}

void message_end_diversion(void)
{
    diverted_thread = 0;
}

void message_after_fork_in_child(void)
{
    message_end_diversion();
    close_held();
}

/* A file or terminal that the program has closed can still be reached by name. */
static void write_by_name(const char *text, size_t bytes)
{
    if (stderr_path[0] != '/')
        return;
    int descriptor = descriptor_open(stderr_path, O_WRONLY | O_APPEND | O_NONBLOCK);
    if (descriptor < 0)
        return;
    if (descriptor_is(descriptor, stderr_identity))
        descriptor_write(descriptor, text, bytes);
    descriptor_close(descriptor);
}

/* Such a name leads to whichever file of the program's has taken the descriptor since. */
static bool names_a_descriptor(const char *path)
{
    static const char *const prefixes[] = {"/dev/std", "/dev/fd/", "/proc/"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (!strncmp(path, prefixes[i], strlen(prefixes[i])))
            return true;
    }
    return false;
}

/* With an offset of its own, the program would write over what we append to its output. */
static int sharing_the_programs_offset(int descriptor)
{
    struct file_identity identity = descriptor_identity(descriptor);
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
        if (descriptor_is(stream, identity))
            return stream;
    }
    return descriptor;
}

void message_hold_log(bool is_for_chroot)
{
    log_may_be_jailed |= is_for_chroot;
    if (!log_path || own_descriptor_is_open(held_log) || names_a_descriptor(log_path) ||
        file_type_at(log_path) != S_IFREG)
        return;
    int descriptor = open_log(log_path);
    if (descriptor >= 0)
        held_log = (struct own_descriptor){descriptor, descriptor_identity(descriptor)};
}

struct own_descriptor message_held_log(void)
{
    return held_log;
}

bool message_needs_held_log(void)
{
    return held_log.identity.inode && file_access(log_path, W_OK) == -EACCES;
}

void message_use_held_log(const char *path, int descriptor)
{
    held_log = (struct own_descriptor){descriptor, descriptor_identity(descriptor)};
    log_path = path;
}

/* Opened for each message, so that the program seldom sees a descriptor of ours. */
static bool write_to_log(const char *text, size_t bytes)
{
    bool is_held = own_descriptor_is_open(held_log);
    bool uses_name = log_path && !(is_held && log_may_be_jailed);
    int descriptor = uses_name ? open_log(log_path) : NO_DESCRIPTOR;
    if (descriptor < 0)
        return is_held &&
               descriptor_write(sharing_the_programs_offset(held_log.number), text, bytes) == 0;
    bool is_log = !names_a_descriptor(log_path) || descriptor_is(descriptor, first_log_identity);
    bool written =
        is_log && descriptor_write(sharing_the_programs_offset(descriptor), text, bytes) == 0;
    descriptor_close(descriptor);
    return written;
}

int message_stderr(void)
{
    if (!started || descriptor_is(STDERR_FILENO, stderr_identity) ||
        descriptor_is(STDERR_FILENO, followed_identity))
        return STDERR_FILENO;
    int descriptor = held;
    return descriptor_is(descriptor, stderr_identity) ? descriptor : NO_DESCRIPTOR;
}

static void write_to_stderr(const char *text, size_t bytes)
{
    int descriptor = message_stderr();
    if (descriptor >= 0)
        descriptor_write(descriptor, text, bytes);
    else
        write_by_name(text, bytes);
}

void message_write(const char *text, size_t bytes)
{
    bool (*is_dropped)(void) = would_disturb;
    if (diverted_thread == os_thread_id() && descriptor_is(diversion, diversion_identity))
        descriptor_write(diversion, text, bytes);
    else if (!write_to_log(text, bytes) && !(is_dropped && is_dropped()))
        write_to_stderr(text, bytes);
}

void message_print(const char *format, ...)
{
    int saved_errno = errno;
    char line[LINE_BYTES] = PREFIX;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + strlen(PREFIX), sizeof line - strlen(PREFIX), format, arguments);
    va_end(arguments);

    size_t length = strlen(line);
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)line[i] < ' ' || line[i] == '\x7f')
            line[i] = '?';
    }
    line[length] = '\n';
    message_write(line, length + 1);
    errno = saved_errno;
}

const char *message_error_text(long error)
{
    /* Filters answer with one of these two, and so does os_call in their place. */
    if (labs(error) == ENOSYS && (own_filters_exist() || os_has_call_filter()))
        return "the program's seccomp filter forbids it";
    if (labs(error) == EPERM && own_filters_exist())
        return "not permitted, perhaps by the program's seccomp filter";
    const char *text = strerrordesc_np((int)labs(error));
    return text ? text : "Unknown error";
}
