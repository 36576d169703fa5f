#include "override/gperftools/heap_text.h"

#include "malloc/observer.h"

#include <stdio.h>
#include <stdlib.h>

static void write_to(const char *text, size_t bytes, void *stream)
{
    fwrite(text, 1, bytes, stream);
}

char *heap_text_collect(heap_text_form *form)
{
    char *text = NULL;
    size_t length;
    malloc_pause_sampling();
    FILE *stream = open_memstream(&text, &length);
    if (stream) {
        form(write_to, stream);
        bool failed = ferror(stream);
        if (fclose(stream) != 0 || failed) {
            free(text);
            text = NULL;
        }
    }
    malloc_resume_sampling();
    return text;
}
