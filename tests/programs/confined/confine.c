/* confine CALL,CALL... COMMAND...: starts the command as systemd does, which kills the process for
 * any other call. It adds the filters of MemoryDenyWriteExecute, RestrictNamespaces,
 * RestrictAddressFamilies and LockPersonality, under which calls fail. */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum { NOT_STARTED = 125 };

#define HAS_BITS(argument, bits) SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, bits, bits)

static void must(int result)
{
    if (result != 0)
        errx(NOT_STARTED, "no filter: %s", strerror(-result));
}

static void harden(void)
{
    static const int namespaces[] = {CLONE_NEWNS,  CLONE_NEWUTS,  CLONE_NEWIPC,   CLONE_NEWPID,
                                     CLONE_NEWNET, CLONE_NEWUSER, CLONE_NEWCGROUP};
    const uint32_t deny = SCMP_ACT_ERRNO(EPERM);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    must(seccomp_rule_add(filter, deny, SCMP_SYS(mmap), 1, HAS_BITS(2, PROT_WRITE | PROT_EXEC)));
    must(seccomp_rule_add(filter, deny, SCMP_SYS(mprotect), 1, HAS_BITS(2, PROT_EXEC)));
    must(seccomp_rule_add(filter, deny, SCMP_SYS(personality), 0));
    must(seccomp_rule_add(filter, deny, SCMP_SYS(setns), 0));
    must(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0));
    for (size_t i = 0; i < sizeof(namespaces) / sizeof(*namespaces); i++) {
        must(seccomp_rule_add(filter, deny, SCMP_SYS(clone), 1, HAS_BITS(0, namespaces[i])));
        must(seccomp_rule_add(filter, deny, SCMP_SYS(unshare), 1, HAS_BITS(0, namespaces[i])));
    }
    must(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EAFNOSUPPORT), SCMP_SYS(socket), 1,
                          SCMP_CMP(0, SCMP_CMP_GT, AF_INET6)));
    must(seccomp_load(filter));
}

static void allow_only(char *calls)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
    for (const char *name; (name = strsep(&calls, ","));) {
        /* The sets name the calls of every architecture. */
        int number = seccomp_syscall_resolve_name(name);
        if (number >= 0)
            must(seccomp_rule_add(filter, SCMP_ACT_ALLOW, number, 0));
    }
    must(seccomp_load(filter));
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(NOT_STARTED, "too few arguments");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    harden();
    allow_only(argv[1]);
    execvp(argv[2], argv + 2);
    err(NOT_STARTED, "%s", argv[2]);
}
