#include "base/os/whole_file.h"

#include "base/numbers.h"
#include "base/os/descriptor.h"
#include "base/os/os.h"

#include <errno.h>
#include <fcntl.h>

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
