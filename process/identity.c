#include "process/identity.h"

#include "base/hash.h"
#include "base/os/descriptor.h"
#include "base/os/file_reading.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "base/setting_value.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>

enum { TEXT_BYTES = 1024, FIELDS_FROM_NAME_TO_START_TIME = 20 };

static atomic_int owner;
static bool is_fork_child;
static _Atomic uint64_t token;

void identity_adopt(void)
{
    is_fork_child = owner != 0;
    owner = os_process_id();
    token = 0;
}

bool identity_is_ours(void)
{
    return owner == os_process_id();
}

bool identity_is_fork_child(void)
{
    return is_fork_child;
}

static void read_text(const char *path, char text[TEXT_BYTES])
{
    int descriptor = descriptor_open(path, O_RDONLY);
    text[descriptor < 0 ? 0 : file_read_at(descriptor, 0, text, TEXT_BYTES - 1)] = '\0';
    if (descriptor >= 0)
        descriptor_close(descriptor);
}

/* Without /proc, any number that no other process has will do. */
static uint64_t start_time_hash(void)
{
    char text[TEXT_BYTES];
    read_text("/proc/self/stat", text);
    char *field = strrchr(text, ')');
    for (int i = 0; field && i < FIELDS_FROM_NAME_TO_START_TIME; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return (uint64_t)os_clock_ns(CLOCK_REALTIME);
    *strchrnul(field + 1, ' ') = '\0';
    return text_hash(field);
}

uint64_t identity_token(void)
{
    if (token)
        return token;
    char boot[TEXT_BYTES];
    read_text("/proc/sys/kernel/random/boot_id", boot);
    struct file_status namespace;
    file_status_at("/proc/self/ns/pid", &namespace);
    uint64_t sum = hash_mix(text_hash(boot)) + namespace.identity.inode;
    sum = hash_mix(hash_mix(sum) + start_time_hash()) + (uint64_t)os_process_id();
    atomic_compare_exchange_strong(&token, &(uint64_t){0}, hash_mix(sum) | 1);
    return token;
}
