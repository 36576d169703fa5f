#include "process/request_channel.h"

#include "base/lock.h"
#include "base/message.h"
#include "base/numbers.h"
#include "base/os/file_reading.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "base/own_memory.h"
#include "base/side_stack.h"
#include "heapdump/scan/snapshot.h"
#include "heapdump/scan/stop/restart.h"
#include "process/identity.h"

enum { MAX_OPEN_FORMS = 4 };
/* A tool that was killed between its two signals leaves a form open until a later request. */
#define FORM_LIFETIME_NS (60 * NS_PER_SECOND)

struct open_form {
    int64_t opened_ns; /* 0 in a free slot */
    uint32_t number;
    int descriptor;
    struct file_identity identity;
};

static request_server *_Atomic server;
static struct lock lock;
static struct open_form forms[MAX_OPEN_FORMS];

/* The program may have closed it, and opened a file of its own under that number. */
static void close_form(struct open_form *form)
{
    if (form->opened_ns && descriptor_is(form->descriptor, form->identity))
        descriptor_close(form->descriptor);
    form->opened_ns = 0;
}

static void open_form(void *number_to_use)
{
    uint32_t number = *(uint32_t *)number_to_use;
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC);
    lock_acquire(&lock);
    struct open_form *oldest = forms;
    bool is_repeated = false;
    for (struct open_form *form = forms; form < forms + MAX_OPEN_FORMS; form++) {
        if (now_ns - form->opened_ns > FORM_LIFETIME_NS)
            close_form(form);
        is_repeated |= form->opened_ns && form->number == number;
        oldest = form->opened_ns < oldest->opened_ns ? form : oldest;
    }
    if (!is_repeated)
        close_form(oldest);
    int descriptor = is_repeated ? -1 : file_create_under_any_filter(REQUEST_FORM_NAME);
    if (descriptor >= 0 && file_lock(descriptor, false) != 0) {
        descriptor_close(descriptor);
    } else if (descriptor >= 0) {
        struct request_stamp stamp = {REQUEST_FORM_NAME, number};
        descriptor_write(descriptor, &stamp, sizeof stamp);
        *oldest = (struct open_form){now_ns, number, descriptor, descriptor_identity(descriptor)};
    }
    lock_release(&lock);
}

static struct open_form take_form(uint32_t number)
{
    struct open_form taken = {0};
    lock_acquire(&lock);
    for (struct open_form *form = forms; form < forms + MAX_OPEN_FORMS; form++) {
        if (form->opened_ns && form->number == number) {
            taken = *form;
            form->opened_ns = 0;
            break;
        }
    }
    lock_release(&lock);
    return taken;
}

void request_begin_data(struct request *request)
{
    message_end_diversion();
    request->form.data_offset = (uint64_t)file_seek_end(request->descriptor);
    if (file_seek(request->descriptor, offsetof(struct request_form, data_offset)) >= 0)
        descriptor_write(request->descriptor, &request->form.data_offset, sizeof(uint64_t));
    file_seek_end(request->descriptor);
}

void request_finish(struct request *request, enum request_outcome outcome)
{
    struct request_form *form = &request->form;
    if (!descriptor_is(request->descriptor, request->identity))
        return;
    if (outcome != OUTCOME_UNSUPPORTED && !file_seek(request->descriptor, 0))
        descriptor_write(request->descriptor, form, sizeof *form);
    file_seek(request->descriptor, offsetof(struct request_form, outcome));
    descriptor_write(request->descriptor, &(uint32_t){outcome}, sizeof form->outcome);
}

static enum request_outcome serve(struct request *request)
{
    struct request_form *form = &request->form;
    if (file_read_at(request->descriptor, 0, form, sizeof *form) != sizeof *form ||
        form->version != REQUEST_VERSION || form->kind >= REQUEST_KINDS)
        return OUTCOME_UNSUPPORTED;
    form->cpu_path[PATH_MAX - 1] = form->heap_path[PATH_MAX - 1] = '\0';
    file_seek_end(request->descriptor);
    if (!message_divert(request->descriptor))
        return OUTCOME_BUSY;
    enum request_outcome outcome = server(request);
    message_end_diversion();
    return outcome;
}

static void run_request(uint32_t number, const ucontext_t *context)
{
    struct open_form form = take_form(number);
    bool is_open = form.opened_ns && descriptor_is(form.descriptor, form.identity);
    struct request *request = is_open ? own_memory_map(sizeof *request) : NULL;
    if (request) {
        request->descriptor = form.descriptor;
        request->identity = form.identity;
        request->context = context;
        enum request_outcome outcome = serve(request);
        if (outcome != OUTCOME_PENDING)
            request_finish(request, outcome);
        own_memory_unmap(request);
    }
    close_form(&form);
}

static bool on_signal(const siginfo_t *info, ucontext_t *context)
{
    union request_signal signal = {.value = info->si_value.sival_ptr};
    if (info->si_code != SI_TIMER || signal.magic != REQUEST_MAGIC)
        return false;
    /* The child of a vfork would change its parent's memory. */
    bool listens = server && identity_is_ours();
    if (listens)
        snapshot_reap();
    if (listens && signal.step == REQUEST_OPEN)
        side_stack_try(open_form, &signal.number);
    else if (listens)
        run_request(signal.number, context);
    restart_interrupted_call(context);
    return true;
}

void request_channel_listen(request_server *chosen)
{
    server = chosen;
    reserved_signal_listen(on_signal);
}

void request_channel_after_fork_in_child(void)
{
    lock = (struct lock){0};
    for (struct open_form *form = forms; form < forms + MAX_OPEN_FORMS; form++) {
        if (form->opened_ns)
            close_form(form);
    }
}
