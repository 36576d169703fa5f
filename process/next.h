/* The functions that the wrappers stand in front of: libc's, or another preloaded library's.
 * Each is looked up when it is first needed. Safe in signal handlers. */
#pragma once

#include "base/compiler.h"
#include "base/lookup.h"
#include "base/os/os.h"

#include <stdatomic.h>
#include <stdbool.h>

/* clang-format off */
#define WRAPPED_FUNCTIONS(X)                                                                  \
    X(sigaction) X(signal) X(sysv_signal) X(sigset)                                           \
    X(sigprocmask) X(pthread_sigmask) X(sigaltstack) X(kill)                                  \
    X(pthread_create) X(thrd_create) X(pthread_cancel) X(timer_create)                        \
    X(nanosleep) X(clock_nanosleep) X(usleep) X(sleep) X(thrd_sleep) X(pause)                 \
    X(poll) X(ppoll) X(__poll_chk) X(__ppoll_chk) X(select) X(pselect)                        \
    X(epoll_wait) X(epoll_pwait) X(epoll_pwait2) X(sem_timedwait) X(sem_clockwait)            \
    X(sigsuspend) X(sigtimedwait) X(sigwaitinfo)                                              \
    X(read) X(__read_chk) X(recv) X(__recv_chk) X(recvfrom) X(recvmsg) X(accept) X(accept4)   \
    X(semop) X(semtimedop) X(msgsnd) X(msgrcv)                                                \
    X(execve) X(execvpe) X(fexecve) X(execveat) X(posix_spawn) X(posix_spawnp) X(daemon)      \
    X(execvp) X(_Fork) X(dup2) X(dup3) X(freopen) X(freopen64) X(dlclose)                     \
    X(setuid) X(seteuid) X(setreuid) X(setresuid) X(chroot) X(prctl) X(clone)                 \
    X(setfsuid) X(close) X(close_range) X(closefrom) X(system) X(popen) X(dlmopen)            \
    X(mmap) X(mmap64) X(munmap) X(mremap) X(sbrk)                                             \
    X(longjmp) X(_longjmp) X(siglongjmp) X(__longjmp_chk) X(setcontext) X(pthread_exit)       \
    X(fclose) X(exit) X(_exit) X(on_exit) X(__register_atfork) X(syscall) X(ptrace)
/* clang-format on */

enum wrapped_function {
#define AS_INDEX(name) WRAPPED_##name,
    WRAPPED_FUNCTIONS(AS_INDEX)
#undef AS_INDEX
        WRAPPED_COUNT
};

extern HIDDEN _Atomic(void *) next_functions[WRAPPED_COUNT];
enum { WRAPPED_NAME_BYTES = 24 };
extern HIDDEN const char next_function_names[WRAPPED_COUNT][WRAPPED_NAME_BYTES];

void *next_function_find(enum wrapped_function function);

static inline void *next_function(enum wrapped_function function)
{
    void *found = atomic_load_explicit(&next_functions[function], memory_order_relaxed);
    return LIKELY(found) ? found : next_function_find(function);
}

#define NEXT(name) ((__typeof__(&(name)))next_function(WRAPPED_##name))
/* If not, another library wraps it too, as libfaketime and coroutine libraries do waits. That one
 * must get the call as the program made it. */
#define NEXT_IS_LIBCS(name) lookup_is_in_libc((uintptr_t)NEXT(name))

/* False in the IFUNC resolvers that the loader runs first. Until it is true, only static and HIDDEN
 * names can be used, and errno cannot. */
HIDDEN bool library_is_relocated(void);

/* For a function that those resolvers may call. */
#define NEXT_OR(name, until_relocated) (library_is_relocated() ? NEXT(name) : (until_relocated))

/* A system call that fails as libc's functions do, for those resolvers. */
#define KERNEL_CALL(...) next_result_with_errno(OS_PASS_ON(__VA_ARGS__))

HIDDEN long next_result_with_errno(long result);

/* False when the program's calls reach libc first, as after dlopen. */
bool wrappers_are_in_force(void);
