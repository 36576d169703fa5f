#include "base/os/tasks.h"

#include "base/os/descriptor.h"
#include "base/os/folder.h"
#include "base/os/os.h"
#include "base/os/signals.h"
#include "base/os/timers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define TASK_FOLDER "/proc/self/task"

enum {
    TEXT_BYTES = 4096,
    PATH_BYTES = 64,
    FOLDER_OWN_LINKS = 2,
    FIELDS_FROM_STATE_TO_FLAGS = 6,
    KERNEL_FLAG_EXITING = 0x4,
    KERNEL_FLAG_IO_WORKER = 0x10,
};

struct listing {
    bool (*visit)(int id, void *context);
    void *context;
};

static bool visit_task(int folder, const char *name, void *context)
{
    (void)folder;
    const struct listing *listing = context;
    return name[0] == '.' || listing->visit((int)strtol(name, NULL, 10), listing->context);
}

int tasks_each(bool (*visit)(int id, void *context), void *context)
{
    return folder_each(TASK_FOLDER, visit_task, &(struct listing){visit, context});
}

static atomic_int own_thread;

void tasks_set_own_thread(int id)
{
    atomic_store_explicit(&own_thread, id, memory_order_relaxed);
}

int tasks_own_thread(void)
{
    return atomic_load_explicit(&own_thread, memory_order_relaxed);
}

size_t tasks_count(void)
{
    struct stat folder = {0};
    OS_CALL(SYS_newfstatat, AT_FDCWD, TASK_FOLDER, &folder, 0);
    return folder.st_nlink > FOLDER_OWN_LINKS ? folder.st_nlink - FOLDER_OWN_LINKS : 0;
}

bool tasks_is_alone(void)
{
    return tasks_never_had_threads() || tasks_count() == 1;
}

bool tasks_was_always_alone(void)
{
    return __libc_single_threaded && tasks_is_alone();
}

bool task_exists(int id)
{
    return OS_CALL(SYS_tgkill, os_process_id(), id, 0) == 0;
}

/* Returns the length or -errno. The text is empty on failure. */
static long read_file(const char *path, char text[TEXT_BYTES])
{
    text[0] = '\0';
    int file = descriptor_open(path, O_RDONLY);
    if (file < 0)
        return file;
    long bytes = OS_CALL(SYS_read, file, text, TEXT_BYTES - 1);
    descriptor_close(file);
    text[bytes > 0 ? bytes : 0] = '\0';
    return bytes;
}

static void read_task_file(int id, const char *name, char text[TEXT_BYTES])
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, TASK_FOLDER "/%d/%s", id, name);
    read_file(path, text);
}

static struct task_status read_status(const char *path)
{
    char text[TEXT_BYTES];
    long result = read_file(path, text);
    /* "ID (NAME) STATE ...", where the name may hold anything. */
    const char *field = strrchr(text, ')');
    if (!field)
        return (struct task_status){.has_ended = result == -ENOENT || result == -ESRCH};
    field += strlen(") ");
    char state = *field;
    for (int i = 0; field && i < FIELDS_FROM_STATE_TO_FLAGS; i++)
        field = strchr(field + 1, ' ');
    unsigned long flags = field ? strtoul(field, NULL, 10) : 0;
    return (struct task_status){
        .has_ended = state == 'Z' || (flags & (KERNEL_FLAG_EXITING | KERNEL_FLAG_IO_WORKER)),
        .is_asleep = state == 'S',
    };
}

struct task_status task_status(int id)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, TASK_FOLDER "/%d/stat", id);
    return read_status(path);
}

bool task_main_has_ended(int process_id)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", process_id, process_id);
    return read_status(path).has_ended;
}

bool task_blocks_signal(int id, int number)
{
    static const char key[] = "\nSigBlk:";
    char text[TEXT_BYTES];
    read_task_file(id, "status", text);
    const char *line = strstr(text, key);
    return line && (strtoull(line + strlen(key), NULL, 16) & os_signal_bit(number));
}

bool task_find_call(int id, struct system_call *call)
{
    /* "NUMBER ARGUMENTS... SP PC" in a call; otherwise "running" or "-1 SP PC". */
    char text[TEXT_BYTES];
    read_task_file(id, "syscall", text);
    char *rest = NULL;
    call->number = strtol(text, &rest, 10);
    for (size_t i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
        call->arguments[i] = strtoul(rest, &rest, 16);
    call->sp = strtoul(rest, &rest, 16);
    call->pc = strtoul(rest, &rest, 16);
    return call->pc != 0;
}

int64_t task_cpu_time_ns(int id)
{
    return os_clock_ns(os_thread_clock(id, OS_CLOCK_EXACT));
}

bool task_send_timer_signal(int id, int number, void *value)
{
    siginfo_t info = {.si_signo = number, .si_code = SI_TIMER};
    info.si_value.sival_ptr = value;
    return OS_CALL(SYS_rt_tgsigqueueinfo, os_process_id(), id, number, &info) == 0;
}

void tasks_send_signal(int number)
{
    OS_CALL(SYS_kill, os_process_id(), number);
}

uint64_t task_pending_signals(void)
{
    uint64_t pending = 0;
    OS_CALL(SYS_rt_sigpending, &pending, sizeof pending);
    return pending;
}

void *task_signal_stack(void)
{
    stack_t stack = {0};
    OS_CALL(SYS_sigaltstack, NULL, &stack);
    return stack.ss_sp;
}
