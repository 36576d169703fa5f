/* What a function's declared types say about whether it allocates for its callers. */
#pragma once

enum signature {
    SIGNATURE_UNKNOWN,
    SIGNATURE_MALLOC,     /* It takes a size and returns void *. */
    SIGNATURE_RAW_MEMORY, /* It returns void * or char * in another way. */
    SIGNATURE_VOID,       /* It is known to return nothing. */
    SIGNATURE_OTHER,
};
