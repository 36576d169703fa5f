#include "process/dump_requests.h"

#include "base/message.h"
#include "base/os/descriptor.h"
#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "base/side_stack.h"
#include "base/tool_protocol.h"
#include "heapdump/leaks/check.h"
#include "malloc/control.h"
#include "process/profiles.h"

#include <stdatomic.h>
#include <string.h>

struct exchange {
    union dump_request request;
    int socket; /* negative if the tool cannot be reached; the files are still written */
    struct file_identity identity;
};

static void connect_to_tool(void *context)
{
    struct exchange *exchange = context;
    struct sockaddr_un address;
    socklen_t length = dump_socket_address(&address, exchange->request.socket_number);
    int low = (int)OS_CALL(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    exchange->socket = descriptor_move_high(low);
    if (exchange->socket >= 0 && OS_CALL(SYS_connect, exchange->socket, &address, length) < 0) {
        descriptor_close(exchange->socket);
        exchange->socket = -1;
    }
    exchange->identity = descriptor_identity(exchange->socket);
}

static void reply(const struct exchange *exchange, enum dump_reply kind, const char *text)
{
    if (!descriptor_is(exchange->socket, exchange->identity))
        return;
    descriptor_write(exchange->socket, (char[]){'\0', (char)kind}, 2);
    descriptor_write(exchange->socket, text, strlen(text) + 1);
}

static void report_file(const char *path, void *exchange)
{
    reply(exchange, REPLY_FILE, path);
}

static enum dump_reply write_profiles(struct exchange *exchange)
{
    unsigned running = profiles_running();
    if (!running)
        return REPLY_NO_PROFILER;
    unsigned written = profiles_write(running, "request", report_file, exchange);
    return written == running ? REPLY_DONE : REPLY_FAILED;
}

static void reply_with_verdict(enum leak_verdict verdict, void *exchange)
{
    reply(exchange,
          verdict == LEAK_VERDICT_NONE    ? REPLY_FAILED
          : verdict == LEAK_VERDICT_LEAKS ? REPLY_LEAKS
                                          : REPLY_DONE,
          "");
}

static void serve(struct exchange *exchange, const ucontext_t *context)
{
    if (!profiles_belong_here() || !message_divert(exchange->socket)) {
        reply(exchange, REPLY_BUSY, "");
        return;
    }
    if (!exchange->request.wants_leak_check)
        reply(exchange, write_profiles(exchange), "");
    else if (malloc_is_interrupted())
        reply(exchange, REPLY_BUSY, "");
    else
        leak_check_from_signal(
            (struct leak_check_request){context, exchange->socket, reply_with_verdict, exchange});
    message_end_diversion();
}

static bool on_signal(const siginfo_t *info, ucontext_t *context)
{
    struct exchange exchange = {.request.signal_value = info->si_value.sival_ptr, .socket = -1};
    if (info->si_code != SI_QUEUE || exchange.request.magic != DUMP_REQUEST_MAGIC)
        return false;
    side_stack_run(connect_to_tool, &exchange);
    serve(&exchange, context);
    if (descriptor_is(exchange.socket, exchange.identity))
        descriptor_close(exchange.socket);
    return true;
}

void dump_requests_listen(void)
{
    reserved_signal_listen(on_signal);
}
