/* How the tool asks something of a running process.
 *
 *  1. The tool sends RESERVED_SIGNAL with the step REQUEST_OPEN and a number of its choice.
 *  2. The process makes a nameless file, the form, and locks it: the tool takes an unlocked form
 * for a closed one. Then it writes a request_stamp with that number.
 *  3. The tool opens it through /proc/PID/fd, fills it in, and sends REQUEST_RUN.
 *  4. The process does the work, appends its messages, stores the outcome and closes the form.
 *
 * A signal's sender can be forged, so the signals carry no order. The kernel decides in step 3 who
 * is obeyed: root, and the process's own user if it is dumpable and not set-uid. The process never
 * waits for the tool, and no namespace stands between them. */
#pragma once

#include <limits.h>
#include <stdint.h>

#define REQUEST_FORM_NAME "hprof-request"

enum { REQUEST_MAGIC = 0xd0b2, REQUEST_VERSION = 1 };
enum request_step { REQUEST_OPEN, REQUEST_RUN };

/* It is sent with the code SI_TIMER, since an exec drops pending signals of that code. */
union request_signal {
    struct {
        uint32_t number;
        uint16_t step;
        uint16_t magic;
    };
    void *value;
};

struct request_stamp {
    char name[sizeof REQUEST_FORM_NAME + 2];
    uint32_t number;
};

enum request_kind {
    REQUEST_NONE, /* the tool has given up */
    REQUEST_DUMP,
    REQUEST_START,
    REQUEST_STOP,
    REQUEST_TRIM,
    /* From here on, a snapshot of the process may answer. */
    REQUEST_LEAKS,
    REQUEST_HOLDERS,
    REQUEST_KINDS
};

enum request_outcome {
    OUTCOME_PENDING,
    OUTCOME_DONE,
    OUTCOME_LEAKS,
    OUTCOME_BUSY, /* ask again */
    OUTCOME_NO_PROFILER,
    OUTCOME_FAILED,      /* the messages say why */
    OUTCOME_UNSUPPORTED, /* the library is of another version */
};

/* The start of the form. Messages follow, and then any data. */
struct request_form {
    uint32_t version;
    uint32_t outcome; /* stored last */
    uint32_t kind;
    uint64_t data_offset; /* 0 without data; stored before them, so they can be read as they come */
    uint64_t released_bytes;
    /* Empty, or the names to start with, and on return the files that were written. */
    char cpu_path[PATH_MAX], heap_path[PATH_MAX];
};
