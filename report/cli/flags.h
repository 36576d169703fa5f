/* The table of flags, which drives parsing and --help. Tests hold the docs to it. */
#pragma once

#include "report/cli/options.h"

#include <stdio.h>

enum flag_kind {
    FLAG_HEADING,     /* Starts a section of the help. */
    FLAG_SWITCH,      /* bool */
    FLAG_CHOICE,      /* An enum, which becomes `choice`. */
    FLAG_FORMAT,      /* Selects the format `choice`; any value is the subject's pattern. */
    FLAG_TEXT,        /* const char * */
    FLAG_WORDS,       /* word_list */
    FLAG_COUNT,       /* long */
    FLAG_FRACTION,    /* double */
    FLAG_PATTERN,     /* struct pattern */
    FLAG_TAG_PATTERN, /* struct label_pattern */
    FLAG_MOMENT,      /* int64_t */
    FLAG_DURATION,    /* int64_t */
    FLAG_UNIT,
    FLAG_THRESHOLD,
    FLAG_SYMBOLIZE,
    FLAG_ALIAS,   /* Stands for the flag `means`. */
    FLAG_IGNORED, /* Asks for what hprof does anyway. */
    FLAG_REFUSED, /* `help` says what to do instead. */
};

struct flag {
    const char *name;
    const char *value_name; /* NULL if it takes no value. */
    const char *help;       /* NULL keeps it out of the help. */
    enum flag_kind kind;
    int choice;
    size_t offset;     /* In struct options. */
    const char *means; /* NAME or NAME=VALUE */
};

extern const struct flag flags[];
extern const size_t flag_count;

void flags_print_help(FILE *out);
