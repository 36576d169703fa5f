/* libc's own functions for exec, exit and fork, which process_calls.c stands in front of. */
#pragma once

#include <spawn.h>
#include <stdio.h>

typedef void fork_handler(void);

struct libc_process {
    int (*execve)(const char *path, char *const arguments[], char *const environment[]);
    int (*execvpe)(const char *file, char *const arguments[], char *const environment[]);
    int (*fexecve)(int descriptor, char *const arguments[], char *const environment[]);
    int (*execveat)(int folder, const char *path, char *const arguments[],
                    char *const environment[], int flags);
    __typeof__(posix_spawn) *posix_spawn, *posix_spawnp;
    int (*daemon)(int keeps_folder, int keeps_streams);
    int (*fclose)(FILE *stream);
    void (*exit)(int status);
    void (*exit_at_once)(int status);
    int (*on_exit)(void (*handler)(int status, void *argument), void *argument);
    int (*register_atfork)(fork_handler *before, fork_handler *in_parent, fork_handler *in_child,
                           void *module);
};

/* Start-up makes the first call, which looks them up. Later ones are safe in signal handlers. */
const struct libc_process *libc_process(void);

/* glibc exports these without declaring them. */
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *argument, void *address_in_module);
void _IO_list_lock(void);
void _IO_list_unlock(void);
void _IO_list_resetlock(void);
