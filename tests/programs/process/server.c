/* Obeys one letter a line, answers each with "ok", and is idle in between. */
#include "work.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

DEFINE_WORK(serve_a)
DEFINE_WORK(serve_b)

static __attribute__((noinline)) void lose_block(void)
{
    kept_block = malloc(4321);
    kept_block = NULL;
}

static __attribute__((noinline)) void scrub_stack(void)
{
    volatile char pad[16384];
    for (size_t i = 0; i < sizeof pad; i++)
        pad[i] = 0;
}

static void fill_own_mapping(void)
{
    enum { BYTES = 120 << 20 };
    memset(mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, BYTES);
}

static void *serve(void *unused)
{
    char line[16] = "";
    do {
        if (line[0] == 'a')
            serve_a(0.1);
        if (line[0] == 'b')
            serve_b(0.1);
        if (line[0] == 'l')
            lose_block();
        if (line[0] == 'm')
            fill_own_mapping();
        scrub_stack();
        puts("ok");
        fflush(stdout);
    } while (fgets(line, sizeof line, stdin));
    return unused;
}

/* With a folder, a second thread serves from inside that. */
int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc < 2)
        return serve(NULL) != NULL;
    return chroot(argv[1]) || pthread_create(&thread, NULL, serve, NULL) ||
           pthread_join(thread, NULL);
}
