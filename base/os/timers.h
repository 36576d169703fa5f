/* The kernel's CPU clocks and the kinds of timer that can interrupt a thread.
 * Failures return -errno. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* The values are the kernel's. The first two advance by a whole tick whenever a tick finds the
 * thread running. */
enum os_cpu_clock { OS_CLOCK_ALL_TICKS, OS_CLOCK_USER_TICKS, OS_CLOCK_EXACT };

/* Reads as 0 once the thread has ended. Id 0, the calling thread, spares the kernel a search. */
clockid_t os_thread_clock(int thread_id, enum os_cpu_clock kind);

/* os_thread_id with no system call, from the clock that libc has for the thread. In the child of a
 * vfork or a raw clone it is the parent's, until the second call. */
int os_libc_thread_id(void);
int os_libc_id_of(pthread_t thread);
void os_libc_thread_id_after_fork_in_child(void);
/* For an id that was read from libc's descriptor of the thread. */
int os_correct_thread_id(pthread_t thread, int libc_id);
int64_t os_tick_ns(void);

/* A POSIX timer that signals one thread with SI_TIMER and the tag. Returns its id. */
int os_timer_create(clockid_t clock, int thread_id, int signal, void *tag);
void os_timer_start(int timer, int64_t first_ns, int64_t interval_ns);
/* Returns the time that it had left. */
int64_t os_timer_stop(int timer);
void os_timer_delete(int timer);

/* Gives the other threads' timers on ticks that send this signal a few ticks to run. A
 * tracer's stop takes a sleeping thread through the kernel, where one tick could fire its timer,
 * and the handler would end its sleep with EINTR. */
void os_timers_postpone_others(int signal);

/* Older kernels run CPU timers in the tick's interrupt, even in the middle of a system call. */
bool os_cpu_timers_interrupt_calls(void);

/* The process's one ITIMER_PROF, which sends SIGPROF and outlives an exec. Start fails with -EBUSY
 * if it runs already. Stop leaves it alone if someone has given it another interval. */
int os_itimer_start(int64_t interval_ns);
void os_itimer_stop(int64_t interval_ns);

/* A perf event that signals a thread after each period of its CPU time that ends in user mode, with
 * POLL_IN. With a limit other than 0 it sends only so many signals, the last with POLL_HUP. It
 * holds no descriptor: a mapped page keeps it alive, which neither fork nor exec passes on. Under a
 * call filter it fails with -EPERM, untried. */
int os_perf_timer_create(int thread_id, int signal, int64_t period_ns, int limit, void **page);
void os_perf_timer_delete(void *page);
