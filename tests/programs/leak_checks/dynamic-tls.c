/* Main and a live thread hold blocks in a library's dynamic TLS. An ended thread loses 77 bytes. */
#include "../leaks/case.h"

#include <dlfcn.h>

static void (*keep_in_tls)(size_t size);
static volatile int ready;

static void *worker(void *stays)
{
    keep_in_tls(stays ? 200 : 77);
    scrub();
    ready = 1;
    if (stays)
        sleep_for_ever();
    return NULL;
}

int main(int argc, char **argv)
{
    void *plugin = dlopen(argv[1], RTLD_NOW);
    REQUIRE(plugin);
    keep_in_tls = (void (*)(size_t))dlsym(plugin, "keep_in_tls");
    ((void (*)(size_t))dlsym(plugin, "keep_in_data"))(400);
    keep_in_tls(100);
    start_thread(worker, argv);
    wait_until(&ready, 1);
    pthread_join(start_thread(worker, NULL), NULL);
    scrub();
    return 0;
}
