#include "heapdump/holders/root_list.h"

#include "profile/module.h"
#include "sampler/python/variables.h"
#include "sampler/stack/unwinder.h"

#include <string.h>

/* Deeper recursion is left in one piece. */
enum { MAX_FRAMES = 1024 };

struct frame {
    uintptr_t registers[ARCH_REGISTER_COUNT];
    uintptr_t cfa; /* the caller's stack pointer */
};

struct listing {
    struct root_list *list;
    const struct memory_map *map;
    struct holders_stream *stream;
    struct own_array modules; /* of struct address_range */
    struct own_array frames;  /* of struct frame, for one stack */
    struct address_range program;
    struct python_reader *python;
    bool is_out_of_memory;
};

static void append(struct listing *listing, struct own_array *array, const void *data, size_t bytes)
{
    listing->is_out_of_memory |= !own_array_append(array, data, bytes);
}

/* In a program with gaps, the loader does not know the bytes of a page before its segment. */
static module_id module_of_mapping(const struct mapping *mapping, module_id program)
{
    bool is_program =
        program != MODULE_NONE &&
        module_segment_at(module_get(program), mapping->start)->start == mapping->start;
    return is_program ? program : module_find(mapping->start);
}

static void put_modules(struct listing *listing)
{
    module_id program = module_find_program(), previous = MODULE_NONE;
    for (const struct mapping *at = memory_map_begin(listing->map);
         at < memory_map_end(listing->map); at++) {
        module_id id = at->is_executable ? module_of_mapping(at, program) : MODULE_NONE;
        if (id == MODULE_NONE || id == previous)
            continue;
        previous = id;
        python_notice_module(id);
        const struct module *module = module_get(id);
        struct address_range range = {module->header, module->end};
        if (module->is_program)
            listing->program = range;
        append(listing, &listing->modules, &range, sizeof range);
        HOLDERS_PUT(listing->stream, HOLDERS_MODULE, module->is_program, module->bias, range.start,
                    range.end);
        char marked_path[PATH_MAX];
        holders_stream_text(listing->stream,
                            module_lost_its_file(module, marked_path) ? marked_path : module->path);
        holders_stream_text(listing->stream, module->build_id_text);
    }
}

static void add_named(struct listing *listing, enum holders_root kind, struct listed_root root,
                      const struct frame *frame, const char *name)
{
    static const struct frame none;
    if (root.range.start >= root.range.end)
        return;
    frame = frame ?: &none;
    append(listing, &listing->list->roots, &root, sizeof root);
    HOLDERS_PUT(listing->stream, HOLDERS_ROOT, kind, root.range.start, frame->registers[ARCH_PC],
                frame->registers[ARCH_SP], frame->cfa, frame->registers[ARCH_FP]);
    holders_stream_text(listing->stream, name);
}

static void add(struct listing *listing, enum holders_root kind, struct listed_root root,
                const struct frame *frame)
{
    add_named(listing, kind, root, frame, "");
}

static void add_memory(struct listing *listing, enum holders_root kind, enum root_rank rank,
                       uintptr_t start, uintptr_t end, const struct frame *frame)
{
    add(listing, kind, (struct listed_root){rank, {start, end}, PLACE_PROGRAM}, frame);
}

/* The kernel joins the end of a module's zeroed data with an anonymous mapping behind it. */
static void add_data(struct listing *listing, uintptr_t start, uintptr_t end)
{
    const struct address_range *modules = (const struct address_range *)listing->modules.data;
    for (size_t i = 0; i < listing->modules.bytes / sizeof *modules; i++) {
        if (modules[i].end <= start || modules[i].start >= end)
            continue;
        uintptr_t first = size_max(start, modules[i].start), last = size_min(end, modules[i].end);
        add_memory(listing, HOLDERS_ROOT_DATA, RANK_MAPPINGS, start, first, NULL);
        add_memory(listing, HOLDERS_ROOT_DATA,
                   first >= listing->program.start && first < listing->program.end ? RANK_PROGRAM
                                                                                   : RANK_LIBRARIES,
                   first, last, NULL);
        start = last;
    }
    add_memory(listing, HOLDERS_ROOT_DATA, RANK_MAPPINGS, start, end, NULL);
}

/* Returns whether it came to the outermost frame. */
static bool unwind(struct listing *listing, const struct root *stack)
{
    struct unwinder_frame state = {0};
    memcpy(state.registers, stack->registers, sizeof state.registers);
    listing->frames.bytes = 0;
    for (size_t depth = 0; depth < MAX_FRAMES; depth++) {
        struct frame frame;
        memcpy(frame.registers, state.registers, sizeof frame.registers);
        enum unwinder_result result = unwinder_step(&state);
        if (result != UNWINDER_STEPPED)
            return result == UNWINDER_AT_END;
        frame.cfa = state.registers[ARCH_SP];
        uintptr_t sp = frame.registers[ARCH_SP];
        if (sp >= stack->start && frame.cfa >= sp && frame.cfa <= stack->end)
            append(listing, &listing->frames, &frame, sizeof frame);
        state.registers[ARCH_PC] = arch_plain_address(state.registers[ARCH_PC]) - 1;
    }
    return false;
}

static void add_saved_registers(struct listing *listing, const struct frame *frame)
{
    static const int callee_saved[] = {ARCH_CALLEE_SAVED_REGISTERS};
    uintptr_t words[ARCH_REGISTER_COUNT] = {0};
    for (size_t i = 0; i < COUNT_OF(callee_saved); i++)
        words[callee_saved[i]] = frame->registers[callee_saved[i]];
    size_t start = listing->list->words.bytes;
    append(listing, &listing->list->words, words, sizeof words);
    add(listing, HOLDERS_ROOT_FRAME_REGISTERS,
        (struct listed_root){RANK_FRAMES, {start, start + sizeof words}, PLACE_WORDS}, frame);
}

/* Outer frames come first: they own what they lend to their callees, which also save their
 * registers. */
static void add_stack(struct listing *listing, const struct root *stack)
{
    bool is_whole = unwind(listing, stack);
    const struct frame *frames = (const struct frame *)listing->frames.data;
    size_t count = listing->frames.bytes / sizeof *frames;
    uintptr_t top = count ? frames[count - 1].cfa : stack->start;
    if (is_whole && count)
        add_memory(listing, HOLDERS_ROOT_THREAD_DATA, RANK_MAPPINGS, top, stack->end, NULL);
    for (const struct frame *frame = frames + count; frame > frames;) {
        frame--;
        add_memory(listing, HOLDERS_ROOT_FRAME, RANK_FRAMES, frame->registers[ARCH_SP], frame->cfa,
                   frame);
        add_saved_registers(listing, frame);
    }
    if (!is_whole || !count)
        add_memory(listing, HOLDERS_ROOT_STACK, RANK_REST, top, stack->end, NULL);
    if (count)
        add_memory(listing, HOLDERS_ROOT_STACK, RANK_REST, stack->start, frames->registers[ARCH_SP],
                   NULL);
}

static void add_root(const struct root *root, void *context)
{
    struct listing *listing = context;
    struct listed_root listed = {RANK_REST, {root->start, root->end}, PLACE_OWN};
    switch (root->kind) {
    case ROOT_DATA:
        add_data(listing, root->start, root->end);
        break;
    case ROOT_STACK:
        add_stack(listing, root);
        break;
    case ROOT_THREAD_DATA:
        add_memory(listing, HOLDERS_ROOT_THREAD_DATA, RANK_REST, root->start, root->end, NULL);
        break;
    case ROOT_STACK_BLOCK:
        add(listing, HOLDERS_ROOT_STACK, (struct listed_root){0, listed.range, PLACE_BLOCK}, NULL);
        break;
    case ROOT_REGISTERS:
        add(listing, HOLDERS_ROOT_REGISTERS, listed, NULL);
        break;
    case ROOT_OUTSIDE_WORDS:
        add(listing, HOLDERS_ROOT_OUTSIDE, listed, NULL);
        break;
    }
}

static void add_kept_block(const struct survey_block *block, void *listing)
{
    add(listing, HOLDERS_ROOT_THREAD_DATA,
        (struct listed_root){RANK_REST, {block->start, block->start + 1}, PLACE_BLOCK}, NULL);
}

/* A module's table comes first and is left unread. Otherwise a pointer to one function would claim
 * all of the module's values, or pass for their second holder. */
static void add_python_variable(const struct python_variable *variable, void *listing)
{
    static const struct listed_root roots[] = {
        [PYTHON_GLOBALS] = {.rank = RANK_PROGRAM, .place = PLACE_BLOCK},
        [PYTHON_GLOBAL] = {.rank = RANK_PYTHON_GLOBALS, .place = PLACE_OWN},
        [PYTHON_LOCAL] = {.rank = RANK_PYTHON_LOCALS, .place = PLACE_OWN},
    };
    struct listed_root root = roots[variable->kind];
    root.range = (struct address_range){variable->start, variable->end};
    add_named(listing, HOLDERS_ROOT_NAMED, root, NULL, variable->name);
}

static void add_if_python_module(const struct survey_block *block, void *context)
{
    struct listing *listing = context;
    python_each_global(listing->python, block->start, block->size, add_python_variable, listing);
}

static void add_python_variables(struct listing *listing)
{
    const struct python_interpreter *interpreter;
    for (size_t i = 0; (interpreter = python_interpreter_at(i)) && !interpreter->layout; i++) {
    }
    if (!interpreter)
        return;
    if (module_get(interpreter->module)->is_program)
        listing->program = (struct address_range){0};
    listing->python->interpreter = interpreter;
    survey_each_block(add_if_python_module, listing);
    python_each_local(listing->python, add_python_variable, listing);
}

bool root_list_make(struct root_list *list, const struct root_sources *sources,
                    struct holders_stream *stream, struct python_reader *python)
{
    struct listing listing = {
        .list = list, .map = sources->map, .stream = stream, .python = python};
    put_modules(&listing);
    add_python_variables(&listing);
    HOLDERS_PUT(stream, HOLDERS_THREAD, (uintptr_t)__builtin_thread_pointer());
    for (const struct world_thread *thread = world_begin(sources->world);
         thread < world_end(sources->world); thread++) {
        if (thread_is_stopped(thread))
            HOLDERS_PUT(stream, HOLDERS_THREAD, thread->thread_pointer);
    }
    bool is_complete = roots_each(sources, add_root, &listing);
    roots_each_kept_block(add_kept_block, &listing);
    add(&listing, HOLDERS_ROOT_OUTSIDE,
        (struct listed_root){RANK_REST, roots_kept_by_library(), PLACE_OWN}, NULL);
    own_array_free(&listing.modules);
    own_array_free(&listing.frames);
    return is_complete && !listing.is_out_of_memory;
}

void root_list_free(struct root_list *list)
{
    own_array_free(&list->roots);
    own_array_free(&list->words);
}
