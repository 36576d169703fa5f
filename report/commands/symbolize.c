#include "report/commands/symbolize.h"

#include "base/frame_protocol.h"
#include "report/aggregate/instances.h"
#include "report/symbolize/name.h"
#include "report/symbolize/symbolizer.h"
#include "report/util/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum field { FIELD_PATH, FIELD_BUILD_ID, FIELD_OFFSET, FIELD_SYMBOL, FIELD_COUNT };

struct question {
    char *fields[FIELD_COUNT];
    struct symbolizer_query query;
    bool is_answered;
};

static void free_question(struct question *question)
{
    for (size_t i = 0; i < FIELD_COUNT; i++)
        free(question->fields[i]);
}

static bool read_question(struct question *question)
{
    *question = (struct question){0};
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        size_t capacity = 0;
        if (getdelim(&question->fields[i], &capacity, '\0', stdin) < 0) {
            free_question(question);
            return false;
        }
    }
    const char *symbol = question->fields[FIELD_SYMBOL];
    question->query.file_offset = strtoull(question->fields[FIELD_OFFSET], NULL, 10);
    question->query.symbol = *symbol ? symbol : NULL;
    return true;
}

static bool share_module(const struct question *a, const struct question *b)
{
    return !strcmp(a->fields[FIELD_PATH], b->fields[FIELD_PATH]) &&
           !strcmp(a->fields[FIELD_BUILD_ID], b->fields[FIELD_BUILD_ID]);
}

/* Answers all the questions about the first one's module. */
static void answer_module(struct symbolizer *symbolizer, struct question *questions, size_t count)
{
    struct symbolizer_query *queries = checked_calloc(count, sizeof *queries);
    size_t asked = 0;
    for (size_t i = 0; i < count; i++) {
        if (share_module(questions, &questions[i]))
            queries[asked++] = questions[i].query;
    }
    struct symbolizer_module module = {.path = questions->fields[FIELD_PATH],
                                       .build_id = questions->fields[FIELD_BUILD_ID]};
    symbolizer_resolve(symbolizer, &module, queries, asked);
    for (size_t i = 0, answered = 0; i < count; i++) {
        if (share_module(questions, &questions[i])) {
            questions[i].query = queries[answered++];
            questions[i].is_answered = true;
        }
    }
    free(queries);
}

static void add_instances(struct instances *instances, const struct symbolizer_query *query)
{
    for (size_t i = 0; i < query->frame_count; i++) {
        const char *symbol = query->frames[i].function;
        char *name = name_display(symbol, NAME_SHORT);
        instances_add(instances, &(struct function){.name = name, .system_name = symbol});
        free(name);
    }
}

static void print_answer(const struct symbolizer_query *query, const struct instances *instances)
{
    for (size_t i = 0; i < query->frame_count; i++) {
        const struct symbolizer_frame *frame = &query->frames[i];
        char *name = name_display(frame->function, NAME_SHORT);
        char *full_name = name_display(frame->function, NAME_FULL);
        char *instance = instances_distinct_name(
            instances, &(struct function){.name = name, .system_name = frame->function});
        /* An empty name would end the answer. */
        printf("%s%c", instance ?: *name ? name : "?", 0);
        printf("%s%c%s%c%s%c%u%c", name, 0, full_name, 0, frame->file, 0, frame->line, 0);
        free(name);
        free(full_name);
        free(instance);
    }
    putchar('\0');
}

int command_symbolize(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    ARRAY(struct question) questions = {0};
    for (struct question question; read_question(&question);)
        ARRAY_PUSH(&questions, question);

    struct symbolizer *symbolizer = symbolizer_new(&(struct symbolizer_options){0});
    struct instances instances = {0};
    for (size_t i = 0; i < questions.count; i++) {
        if (!questions.items[i].is_answered)
            answer_module(symbolizer, &questions.items[i], questions.count - i);
        add_instances(&instances, &questions.items[i].query);
    }
    fwrite(FRAME_PROTOCOL_GREETING, sizeof FRAME_PROTOCOL_GREETING, 1, stdout);
    ARRAY_EACH (question, &questions)
        print_answer(&question->query, &instances);
    instances_free(&instances);
    symbolizer_free(symbolizer);
    for (size_t i = 0; i < questions.count; i++)
        free_question(&questions.items[i]);
    free(questions.items);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
