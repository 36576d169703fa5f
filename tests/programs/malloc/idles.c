/* Frees a heap that the allocator will want to keep, prints its resident MiB, and waits for ever in
 * the way that its argument names. */
#include "shapes.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>

static void *wait_on_condition(void *unused)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    for (;;)
        pthread_cond_wait(&condition, &mutex);
    return unused;
}

static void *end_when_told(void *go)
{
    while (sem_wait(go)) {
    }
    return NULL;
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    if (!strcmp(way, "condition-after-a-join")) {
        sem_t go;
        sem_init(&go, 0, 0);
        pthread_t brief = start_thread(end_when_told, &go);
        sem_post(&go);
        pthread_join(brief, NULL);
    }
    if (strstr(way, "condition"))
        start_thread(wait_on_condition, NULL);
    fill_and_free_twice(32 * MIB);
    printf("%zu\n", resident_mib());
    fflush(stdout);
    if (!strcmp(way, "sleep"))
        sleep(1000);
    else if (!strcmp(way, "poll"))
        poll(NULL, 0, -1);
    else if (!strcmp(way, "select"))
        select(0, NULL, NULL, NULL, NULL);
    else if (!strcmp(way, "epoll"))
        epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
    else if (!strcmp(way, "pause"))
        pause();
    else if (!strcmp(way, "short-waits"))
        while (poll(NULL, 0, 100) == 0) {
        }
    else
        wait_on_condition(NULL);
    return 1;
}
