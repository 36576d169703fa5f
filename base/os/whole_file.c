#include "base/os/whole_file.h"

#include "base/numbers.h"
#include "base/os/descriptor.h"
#include "base/os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define READ_BYTES (4 * KIB)

int whole_file_read_descriptor(int descriptor, size_t limit_bytes, struct own_array *text)
{
    text->bytes = 0;
    while (text->bytes <= limit_bytes) {
        char *end = own_array_extend(text, READ_BYTES);
        if (!end)
            return -ENOMEM;
        long got = OS_CALL(SYS_read, descriptor, end, READ_BYTES);
        text->bytes -= READ_BYTES - (got > 0 ? (size_t)got : 0);
        if (got <= 0 && got != -EINTR)
            return (int)got;
    }
    return -EFBIG;
}

int whole_file_read(const char *path, size_t limit_bytes, struct own_array *text)
{
    int descriptor = descriptor_open(path, O_RDONLY);
    if (descriptor < 0)
        return descriptor;
    int error = whole_file_read_descriptor(descriptor, limit_bytes, text);
    descriptor_close(descriptor);
    return error;
}

size_t whole_file_number(const char *folder, const char *name, const char *key, size_t otherwise)
{
    enum { DECIMAL = 10 };
    char path[PATH_MAX], *end = NULL;
    struct own_array text = {0};
    bool is_read = snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX &&
                   whole_file_read(path, MIB, &text) == 0;
    const char *found = is_read ? strstr(text.data, key) : NULL;
    size_t number = found ? strtoull(found + strlen(key), &end, DECIMAL) : 0;
    bool is_number = found && end != found + strlen(key);
    own_array_free(&text);
    return is_number ? number : otherwise;
}
