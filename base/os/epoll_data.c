#include "base/os/epoll_data.h"

#include "base/os/folder.h"
#include "base/os/os.h"
#include "base/os/whole_file.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PATH_BYTES = 64, HEXADECIMAL = 16 };

struct collection {
    struct own_array *words;
    struct own_array text;
    bool is_out_of_memory;
};

static bool is_epoll(int folder, const char *name)
{
    static const char wanted[] = "anon_inode:[eventpoll]";
    char target[sizeof wanted] = {0};
    OS_CALL(SYS_readlinkat, folder, name, target, sizeof target);
    return !memcmp(target, wanted, sizeof wanted);
}

/* Each entry is a line "tfd: 5 events: 19 data: 55d0c0de0000 ...". */
static bool collect_from(int folder, const char *name, void *context)
{
    static const char key[] = " data:";
    struct collection *collection = context;
    if (!is_epoll(folder, name))
        return true;
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/thread-self/fdinfo/%s", name);
    int error = whole_file_read(path, SIZE_MAX, &collection->text);
    collection->is_out_of_memory |= error == -ENOMEM;
    for (char *at = collection->text.data; !error && (at = strstr(at, key));) {
        uintptr_t word = strtoull(at + strlen(key), &at, HEXADECIMAL);
        collection->is_out_of_memory |= !own_array_append(collection->words, &word, sizeof word);
    }
    return true;
}

bool epoll_data_collect(struct own_array *words)
{
    struct collection collection = {.words = words};
    folder_each("/proc/thread-self/fd", collect_from, &collection);
    own_array_free(&collection.text);
    return !collection.is_out_of_memory;
}
