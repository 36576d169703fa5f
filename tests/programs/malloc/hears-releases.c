/* Overwrites the start of libc's munmap, madvise and mremap, as UCX and Open MPI do to learn when
 * memory that a network card has pinned goes. Fails if pages go unheard. For x86-64. */
#define _GNU_SOURCE
#include "shapes.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096 };

static char *volatile watched;
static volatile int is_heard, is_forking;

static void hear(char *start, size_t bytes)
{
    is_heard |= (size_t)(watched - start) < bytes;
}

static long on_munmap(char *start, size_t bytes)
{
    hear(start, bytes);
    return syscall(SYS_munmap, start, bytes);
}

static long on_madvise(char *start, size_t bytes, int advice)
{
    /* A hook's lock may be held by a thread that the child lacks. */
    CHECK(!is_forking || advice != MADV_DONTNEED);
    hear(start, bytes);
    return syscall(SYS_madvise, start, bytes, advice);
}

static long on_mremap(char *start, size_t bytes, size_t new_bytes, int flags)
{
    hear(start, bytes);
    return syscall(SYS_mremap, start, bytes, new_bytes, flags);
}

static void divert(const char *name, void *to)
{
    unsigned char jump[] = {0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xe0};
    memcpy(jump + 2, &to, sizeof to);
    char *code = dlsym(dlopen("libc.so.6", RTLD_NOW), name);
    CHECK(!mprotect(code - (uintptr_t)code % PAGE_BYTES, (size_t)2 * PAGE_BYTES,
                    PROT_READ | PROT_WRITE | PROT_EXEC));
    memcpy(code, jump, sizeof jump);
}

static void *watch(size_t bytes)
{
    char *block = filled(bytes);
    watched = block + bytes / 2;
    is_heard = 0;
    return block;
}

int main(void)
{
    list_delete(list_new(MIB, 64));
    divert("munmap", on_munmap);
    divert("madvise", on_madvise);
    divert("mremap", on_mremap);
    is_forking = 1;
    int status = 1;
    if (!fork())
        _exit(0);
    CHECK(wait(&status) > 0 && !status);
    is_forking = 0;
    for (size_t bytes = MIB; bytes <= 64 * MIB; bytes *= 8) {
        free(watch(bytes));
        malloc_trim(0);
        CHECK(is_heard);
    }
    free(realloc(watch(64 * MIB), 128 * MIB));
    CHECK(is_heard);
}
