/* Exports a zlib of its own, as node does. It hands its work to the real one, loaded apart, and
 * aborts if another copy's code calls into it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <zlib.h>

static void *real(const char *name)
{
    static void *library;
    if (!library)
        library = dlmopen(LM_ID_NEWLM, "libz.so.1", RTLD_NOW);
    return dlsym(library, name);
}

#define REAL(function) ((__typeof__(&(function)))real(#function))

int deflateInit2_(z_streamp stream, int level, int method, int window_bits, int memory_level,
                  int strategy, const char *version, int stream_bytes)
{
    return REAL(deflateInit2_)(stream, level, method, window_bits, memory_level, strategy, version,
                               stream_bytes);
}

int deflateSetHeader(z_streamp stream, gz_headerp header)
{
    return REAL(deflateSetHeader)(stream, header);
}

int deflate(z_streamp stream, int flush)
{
    return REAL(deflate)(stream, flush);
}

int deflateEnd(z_streamp stream)
{
    return REAL(deflateEnd)(stream);
}

int deflateReset(z_streamp stream)
{
    abort();
}

int main(void)
{
    return !real("deflate");
}
