/* libc's own functions, for programs that must do something that hprof does not see. They are
 * looked up before any constructor, since hprof's makes libc's symbols name its wrappers. */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

static __typeof__(prctl) *libc_prctl;
static __typeof__(pthread_create) *libc_pthread_create;

/* By the first version of x86-64 or of aarch64. hprof's symbols have none. */
static void *find_in_libc(const char *name)
{
    void *function = dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5");
    function = function ?: dlvsym(RTLD_NEXT, name, "GLIBC_2.17");
    Dl_info module;
    if (!dladdr(function, &module) || !strstr(module.dli_fname, "/libc.so"))
        abort();
    return function;
}

static void find_libc_functions(void)
{
    libc_prctl = find_in_libc("prctl");
    libc_pthread_create = find_in_libc("pthread_create");
}

__attribute__((section(".preinit_array"),
               used)) static void (*const finder)(void) = find_libc_functions;
