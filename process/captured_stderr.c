#include "process/captured_stderr.h"

#include "base/message.h"
#include "base/os/files.h"
#include "base/os/folder.h"
#include "base/os/whole_file.h"
#include "base/side_stack.h"
#include "process/program.h"
#include "process/run_identity.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

/* What runs a project's own programs, as ctest does, mostly passes their text on to the user. */
#define INSTALLED_PROGRAMS "/usr/bin/,/usr/sbin/,/usr/lib/,/usr/libexec/,bin/*-conda-*"

struct search {
    uint64_t pipe_inode;
    bool is_found;
};

static bool look_for_reader(int folder, const char *name, void *context)
{
    struct search *search = context;
    search->is_found = file_link_reads_pipe(folder, name, search->pipe_inode);
    return !search->is_found;
}

static void search_ancestors(void *is_read)
{
    enum { MAX_GENERATIONS = 64 };
    struct file_status status;
    int descriptor = message_stderr();
    int first =
        run_identity_first_process(NOTE_HEAP_OWNER) ?: run_identity_first_process(NOTE_CPU_OWNER);
    if (file_status_of(descriptor, &status) != 0 ||
        (status.type != S_IFIFO && status.type != S_IFSOCK) ||
        !program_is_among(INSTALLED_PROGRAMS))
        return;
    int peer = status.type == S_IFSOCK ? descriptor_peer_process(descriptor) : 0;
    struct search search = {status.identity.inode, false};
    char folder[sizeof "/proc/2147483647/fd"] = "/proc/self";
    int id = 0;
    for (int i = 0; i < MAX_GENERATIONS && id != first; i++) {
        id = (int)whole_file_number(folder, "status", "PPid:", 0);
        if (!id)
            return;
        search.is_found |= id == peer;
        snprintf(folder, sizeof folder, "/proc/%d/fd", id);
        if (status.type == S_IFIFO && !search.is_found)
            folder_each(folder, look_for_reader, &search);
        snprintf(folder, sizeof folder, "/proc/%d", id);
    }
    *(bool *)is_read = search.is_found && id == first;
}

static bool is_read_by_run(void)
{
    static _Atomic uint64_t read_inode, unread_inode;
    uint64_t inode = descriptor_identity(message_stderr()).inode;
    bool is_read = inode && inode == read_inode;
    if (!is_read && inode != unread_inode && side_stack_try(search_ancestors, &is_read))
        *(is_read ? &read_inode : &unread_inode) = inode;
    return is_read;
}

void captured_stderr_start(void)
{
    message_drop_if(is_read_by_run);
}
