#include "report/symbolize/mini_debug_info.h"

#include "base/numbers.h"
#include "report/util/memory.h"

#include <lzma.h>
#include <stdlib.h>

/* For the inflated file, and for the decoder's own memory. */
#define MAX_BYTES GIB
#define FIRST_BYTES (64 * KIB)

/* Returns NULL for a damaged or oversized stream. */
static char *inflate_xz(const Elf_Data *input, size_t *size)
{
    lzma_stream stream = {.next_in = input->d_buf, .avail_in = input->d_size};
    char *output = NULL;
    lzma_ret status = lzma_stream_decoder(&stream, MAX_BYTES, 0);
    for (size_t room = FIRST_BYTES; status == LZMA_OK && room <= MAX_BYTES; room *= 2) {
        output = checked_realloc(output, room, 1);
        stream.next_out = (uint8_t *)output + stream.total_out;
        stream.avail_out = room - stream.total_out;
        status = lzma_code(&stream, LZMA_FINISH);
    }
    *size = stream.total_out;
    lzma_end(&stream);
    if (status == LZMA_STREAM_END)
        return output;
    free(output);
    return NULL;
}

struct mini_debug_info mini_debug_info_open(const struct elf_file *file)
{
    const Elf_Data *data = elf_rawdata(elf_file_section_named(file, ".gnu_debugdata"), NULL);
    size_t size = 0;
    char *image = data && data->d_buf ? inflate_xz(data, &size) : NULL;
    return (struct mini_debug_info){image ? elf_memory(image, size) : NULL, image};
}

void mini_debug_info_close(struct mini_debug_info *info)
{
    elf_end(info->elf);
    free(info->image);
}
