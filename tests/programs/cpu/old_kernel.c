/* old_kernel CALL: waits 300 ms in the call, and prints its errno, or 0. A second thread does what
 * an old kernel may: if the waiter's timer is running, it sends that timer's signal. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { WAIT_US = 300000 };

static void *fire_timers(void *unused)
{
    usleep(WAIT_US / 3);
    FILE *timers = fopen("/proc/self/timers", "r");
    int timer, target;
    siginfo_t info = {.si_code = SI_TIMER};
    while (timers && fscanf(timers, "ID: %d signal: %d/%p notify: signal/tid.%d ClockID: %*d ",
                            &timer, &info.si_signo, &info.si_ptr, &target) == 4) {
        struct itimerspec left = {0};
        syscall(SYS_timer_gettime, timer, &left);
        if (target == getpid() && (left.it_value.tv_sec || left.it_value.tv_nsec))
            syscall(SYS_rt_tgsigqueueinfo, target, target, info.si_signo, &info);
    }
    return unused;
}

static long wait_in(const char *call)
{
    struct timespec time = {.tv_nsec = WAIT_US * 1000L};
    if (!strcmp(call, "syscall"))
        return syscall(SYS_ppoll, NULL, 0, &time, NULL, 0);
    if (!strcmp(call, "semtimedop")) {
        int set = semget(IPC_PRIVATE, 1, 0600);
        int result = semtimedop(set, &(struct sembuf){.sem_op = -1}, 1, &time), error = errno;
        semctl(set, 0, IPC_RMID);
        errno = error;
        return result;
    }
    int pair[2];
    char byte;
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, WAIT_US},
               sizeof(struct timeval));
    return !strcmp(call, "read") ? read(pair[0], &byte, 1) : recv(pair[0], &byte, 1, 0);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc != 2 || pthread_create(&thread, NULL, fire_timers, NULL))
        return 2;
    printf("%d\n", wait_in(argv[1]) < 0 ? errno : 0);
    return pthread_join(thread, NULL);
}
