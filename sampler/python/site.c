#include "sampler/python/site.h"

#include "base/exports.h"
#include "base/own_memory.h"
#include "sampler/python/chain.h"
#include "sampler/python/functions.h"
#include "sampler/python/identity.h"
#include "sampler/stack/table.h"
#include "sampler/stack/tree.h"

#include <errno.h>

struct python_sites python_sites;
__thread struct python_thread python_thread;

/* Serial numbers start again after a shutdown, and in each subinterpreter. Then they no longer tell
 * code objects apart. */
static atomic_bool serials_repeat;

static void give_up_quick_paths(void)
{
    serials_repeat = true;
    python_sites.first.owner = NULL;
    python_sites.path = PYTHON_SITES_BY_CHAIN;
}

static void start(const struct python_interpreter *interpreter)
{
    static atomic_bool has_started;
    if (atomic_exchange(&has_started, true))
        return;
    python_sites.interpreter = interpreter;
    python_sites.layout = *interpreter->layout;
    python_sites.attached_state = interpreter->attached_state;
    python_sites.state_word =
        interpreter->layout->thread_frame ?: interpreter->layout->thread_cframe;
    for (size_t i = 0; i < interpreter->code_range_count; i++) {
        struct code_range range = interpreter->code[i];
        if (range.end - range.start > python_sites.code_bytes) {
            python_sites.code_start = range.start;
            python_sites.code_bytes = range.end - range.start;
        }
    }
    int saved_errno = errno;
    python_sites.cache = own_memory_map(sizeof *python_sites.cache);
    errno = saved_errno;
    enum python_site_path path = size_min(interpreter->minor, PYTHON_SITES_FROM_3_12);
    /* Pairs with python_site_path. */
    if (python_sites.cache)
        atomic_store_explicit(&python_sites.path, path, memory_order_release);
}

static void start_if_possible(void)
{
    const struct python_interpreter *interpreter;
    for (size_t i = 0; (interpreter = python_interpreter_at(i)); i++) {
        if (interpreter->layout && module_get(interpreter->module)->is_permanent)
            start(interpreter);
    }
}

static NOINLINE void judge_thread(uintptr_t state)
{
    static void *_Atomic recent;
    const struct python_layout *layout = &python_sites.layout;
    struct python_first_thread *first = &python_sites.first;
    python_thread.id = (uintptr_t)pthread_self();
    if (layout->marker == PYTHON_CFRAME_PER_FRAME || serials_repeat || recent ||
        !exports_module_at((const void *)state))
        return;
    int saved_errno = errno;
    first->recent = own_memory_map_once(&recent, PYTHON_RECENT_SITES * sizeof *first->recent);
    errno = saved_errno;
    first->word = (const uintptr_t *)(state + python_sites.state_word);
    first->owner = first->recent ? &python_thread : NULL;
}

ALWAYS_INLINE uint64_t identity_of(const struct python_layout *layout, uintptr_t code)
{
    uint32_t serial = serials_repeat ? 0 : python_code_serial(layout, code);
    return serial ?: python_code_identity(layout, code);
}

/* The native frames of a site, under the line. */
static stack_id join(uintptr_t caller, const struct frame *line)
{
    enum { MAX_NATIVE_FRAMES = 16 };
    const struct frame *frames[MAX_NATIVE_FRAMES + 1];
    if (python_is_the_caller(caller))
        return stack_table_push(tree_add_frames(NODE_TRUNCATED, &line, 1), caller - 1);
    size_t depth = 0;
    for (node_id node = tree_leaf(caller); node >= NODE_FIRST_CHILD && depth < MAX_NATIVE_FRAMES;
         node = tree_node(node)->parent) {
        frames[depth] = frames_get(tree_node(node)->frame);
        /* From here outwards, the line's own frame may have been passed. */
        if (python_is_interpreter(frames[depth++]->address))
            break;
    }
    frames[depth++] = line;
    return tree_add_frames(NODE_TRUNCATED, frames, depth);
}

/* Whole stacks matter more, so sites leave them half of the room for names. */
static NOINLINE stack_id make_site(uintptr_t caller, uintptr_t object, intptr_t instruction)
{
    struct python_reader reader = {python_sites.interpreter, NULL};
    struct python_code code;
    if (python_functions_are_many() || !python_code_read(&reader, object, &code))
        return STACK_UNSAMPLED_ID;
    int saved_errno = errno;
    const struct frame *line = python_frame_of(&python_sites.layout, &code, instruction);
    stack_id site = line ? join(caller, line) : STACK_UNSAMPLED_ID;
    errno = saved_errno;
    return site;
}

static void remember(uintptr_t pc, uintptr_t instruction, uint64_t identity, stack_id site)
{
    struct python_recent_site *recent = python_recent_site(pc, instruction);
    /* A signal handler may allocate. */
    recent->pc = 0;
    atomic_signal_fence(memory_order_seq_cst);
    *recent = (struct python_recent_site){0, instruction, identity, site};
    atomic_signal_fence(memory_order_seq_cst);
    recent->pc = pc;
}

ALWAYS_INLINE stack_id site_at(const struct python_layout *layout, uintptr_t caller,
                               struct python_link link)
{
    uintptr_t instruction =
        link.address + layout->code_bytes + (uintptr_t)link.instruction * PYTHON_INSTRUCTION_BYTES;
    uint64_t identity = identity_of(layout, link.address);
    uint64_t hash = python_site_key(caller, instruction, identity);
    stack_id site = python_cache_find(python_sites.cache, hash);
    if (site == STACK_UNSAMPLED_ID &&
        (site = make_site(caller, link.address, link.instruction)) != STACK_UNSAMPLED_ID)
        python_cache_add(python_sites.cache, hash, site);
    if (python_is_first_thread())
        remember(caller, instruction, identity, site);
    return site;
}

ALWAYS_INLINE stack_id follow_chain(const struct python_layout *layout, uintptr_t caller)
{
    struct python_reader reader = {python_sites.interpreter, NULL};
    struct python_chain chain;
    if (caller < STACK_FIRST_CAPTURED_ID || !python_chain_begin(&chain, &reader, layout)) {
        if (!serials_repeat && reader.interpreter->is_finalizing())
            give_up_quick_paths();
        return STACK_UNSAMPLED_ID;
    }
    if (layout->code_serial && !serials_repeat &&
        python_word(chain.thread, PYTHON_THREAD_INTERPRETER) !=
            reader.interpreter->main_interpreter())
        give_up_quick_paths();
    if (UNLIKELY(!python_thread.state))
        judge_thread(chain.thread);
    python_thread.state = chain.thread;
    for (size_t step = 0; step < PYTHON_MAX_LINKS; step++) {
        struct python_link link = python_chain_next(&chain);
        if (link.kind == PYTHON_LINK_FRAME)
            return site_at(layout, caller, link);
        if (link.kind == PYTHON_LINK_END || link.kind == PYTHON_LINK_BROKEN)
            break;
    }
    return STACK_UNSAMPLED_ID;
}

static NOINLINE stack_id find_by_chain(uintptr_t caller)
{
    return PYTHON_WITH_LAYOUT(python_sites.interpreter, follow_chain, caller);
}

stack_id python_site_find(uintptr_t caller)
{
    const struct python_layout *layout = &python_sites.layout;
    uintptr_t frame = python_is_first_thread() ? python_frame_in(*python_sites.first.word) : 0;
    if (!frame || python_byte(frame, layout->frame_owner) >= PYTHON_OWNER_INTERPRETER)
        return find_by_chain(caller);
    uintptr_t instruction = python_word(frame, layout->frame_instruction);
    const struct python_recent_site *recent = python_recent_site(caller, instruction);
    if (recent->pc == caller && recent->instruction == instruction) {
        uintptr_t code = python_frame_code(layout, frame);
        if (code && recent->identity == identity_of(layout, code))
            return recent->site;
    }
    return find_by_chain(caller);
}

stack_id python_site_refine(const struct call_site *call, stack_id native)
{
    if (LIKELY(!python_is_loaded))
        return native;
    if (!python_has_sites())
        start_if_possible();
    if (!python_has_sites())
        return native;
    stack_id site = python_site_find(python_is_the_caller(call->pc) ? call->pc : native);
    return site != STACK_UNSAMPLED_ID ? site : native;
}
