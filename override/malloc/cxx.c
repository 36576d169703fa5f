/* C++'s operators new and delete, under their Itanium ABI names.
 *
 * The standard defines most forms in terms of a simpler one, which a program may replace. So each
 * takes the fast path only while the forms under it are still ours. Whatever needs to throw, catch
 * or call a new_handler is left to the C++ runtime's own operator, which comes back through malloc.
 */
#include "base/allocator_functions.h"
#include "malloc/allocate.h"
#include "malloc/libc_heap.h"
#include "malloc/release.h"
#include "override/malloc/cxx_runtime.h"
#include "override/malloc/libc.h"
#include "override/malloc/python_sites.h"

#define NEW _Znwm
#define NEW_ARRAY _Znam
#define NEW_ALIGNED _ZnwmSt11align_val_t
#define NEW_ARRAY_ALIGNED _ZnamSt11align_val_t
#define DELETE _ZdlPv
#define DELETE_ARRAY _ZdaPv
#define DELETE_ALIGNED _ZdlPvSt11align_val_t
#define DELETE_ARRAY_ALIGNED _ZdaPvSt11align_val_t

#define QUOTE(name) #name
#define NAME_OF(form) QUOTE(form)

/* Declares a replaceable form, and own_FORM for our definition of it. */
#define REPLACEABLE(result, form, ...) \
    EXPORT result form(__VA_ARGS__);   \
    static result own_##form(__VA_ARGS__) __attribute__((alias(NAME_OF(form))))

REPLACEABLE(void *, NEW, size_t);
REPLACEABLE(void *, NEW_ARRAY, size_t);
REPLACEABLE(void *, NEW_ALIGNED, size_t, size_t);
REPLACEABLE(void *, NEW_ARRAY_ALIGNED, size_t, size_t);
REPLACEABLE(void, DELETE, void *);
EXPORT void DELETE_ARRAY(void *);
EXPORT void DELETE_ALIGNED(void *, size_t);
EXPORT void DELETE_ARRAY_ALIGNED(void *, size_t);

/* The empty statement keeps the compiler from assuming that an alias equals its target. */
ALWAYS_INLINE bool same_function(const void *bound, const void *own)
{
    __asm__("" : "+r"(bound));
    return LIKELY(bound == own);
}

#define IS_OURS(form) same_function(form, own_##form)

static NOINLINE void *new_slow(size_t size, size_t alignment, const struct new_form *form,
                               size_t headroom_bytes)
{
    const struct call_site site = CALL_SITE();
    void *block;
    /* Beside libc's malloc, the block may be deleted by a C++ runtime that calls libc's free. */
    if (libc_serves_malloc())
        block = libc_heap_allocate(size, alignment);
    else if (headroom_bytes)
        block = allocate_any(&(struct request){
            .size = size, .alignment = alignment, .headroom_bytes = headroom_bytes, .site = site});
    else
        block = allocate(size, alignment, USE_PLAIN, site);
    return block ? block : cxx_runtime_new(form, size, alignment, __builtin_return_address(0));
}

static NOINLINE void *new_in_python(size_t size, const struct new_form *form)
{
    void *block = sites_allocate(size, python_sites_find(size, CALL_SITE()));
    return LIKELY(block) ? block : new_slow(size, 1, form, 0);
}

/* The second fast path. It stands apart, so that it has no stack frame to set up. */
static NOINLINE HOT_ENTRY void *new_sited(size_t size, const struct new_form *form)
{
    if (UNLIKELY(python_has_sites()))
        return new_in_python(size, form);
    void *block = sites_allocate(size, sites_find_quickly(size, CALL_SITE()));
    return LIKELY(block) ? block : new_slow(size, 1, form, 0);
}

ALWAYS_INLINE void *new_block(size_t size, size_t alignment, const struct new_form *form)
{
    void *block = allocate_aligned_fast(size, alignment);
    if (LIKELY(block))
        return block;
    return alignment == 1 ? new_sited(size, form) : new_slow(size, alignment, form, 0);
}

/* new T[0] asks for just a count, padded to T's alignment, and keeps the address past it. A leak
 * scan must find that address inside the block. */
ALWAYS_INLINE void *new_array(size_t size, size_t alignment, const struct new_form *form)
{
    if (UNLIKELY(size == size_max(alignment, MIN_ALIGNMENT)) && sampling_is_observed() &&
        !sites_are_kept())
        return new_slow(size, alignment, form, 1);
    return new_block(size, alignment, form);
}

static const struct new_form plain_form = {.name = NAME_OF(NEW)};
static const struct new_form aligned_form = {.name = NAME_OF(NEW_ALIGNED)};

HOT_ENTRY void *NEW(size_t size)
{
    return new_block(size, 1, &plain_form);
}

HOT_ENTRY void *NEW_ARRAY(size_t size)
{
    return IS_OURS(NEW) ? new_array(size, 1, &plain_form) : NEW(size);
}

void *NEW_ALIGNED(size_t size, size_t alignment)
{
    return new_block(size, alignment, &aligned_form);
}

void *NEW_ARRAY_ALIGNED(size_t size, size_t alignment)
{
    return IS_OURS(NEW_ALIGNED) ? new_array(size, alignment, &aligned_form)
                                : NEW_ALIGNED(size, alignment);
}

/* A runtime's nothrow form calls the program's throwing one, and catches. */
static any_new *find_catcher(any_new *_Atomic *known, const char *name)
{
    any_new *function = atomic_load_explicit(known, memory_order_relaxed);
    if (!function) {
        function = cxx_runtime_operator(name, NULL);
        atomic_store_explicit(known, function, memory_order_relaxed);
    }
    return function;
}

/* Defines a nothrow form over a throwing one. Without a runtime nothing can throw. */
#define NOTHROW_BODY(is_ours, alignment, throwing_call)                         \
    static const struct new_form form = {.name = __func__, .is_nothrow = true}; \
    static any_new *_Atomic known;                                              \
    if (is_ours)                                                                \
        return new_array(size, alignment, &form);                               \
    any_new *catcher = find_catcher(&known, __func__);                          \
    return catcher ? catcher(size, alignment) : (throwing_call)

EXPORT void *_ZnwmRKSt9nothrow_t(size_t size)
{
    NOTHROW_BODY(IS_OURS(NEW), 1, NEW(size));
}

EXPORT void *_ZnamRKSt9nothrow_t(size_t size)
{
    NOTHROW_BODY(IS_OURS(NEW_ARRAY) && IS_OURS(NEW), 1, NEW_ARRAY(size));
}

EXPORT void *_ZnwmSt11align_val_tRKSt9nothrow_t(size_t size, size_t alignment)
{
    NOTHROW_BODY(IS_OURS(NEW_ALIGNED), alignment, NEW_ALIGNED(size, alignment));
}

EXPORT void *_ZnamSt11align_val_tRKSt9nothrow_t(size_t size, size_t alignment)
{
    NOTHROW_BODY(IS_OURS(NEW_ARRAY_ALIGNED) && IS_OURS(NEW_ALIGNED), alignment,
                 NEW_ARRAY_ALIGNED(size, alignment));
}

HOT_ENTRY void DELETE(void *block)
{
    release(block);
}

ALWAYS_INLINE void delete_plain(void *block)
{
    if (IS_OURS(DELETE))
        release(block);
    else
        DELETE(block);
}

HOT_ENTRY void DELETE_ARRAY(void *block)
{
    delete_plain(block);
}

void DELETE_ALIGNED(void *block, size_t alignment)
{
    (void)alignment;
    release(block);
}

void DELETE_ARRAY_ALIGNED(void *block, size_t alignment)
{
    DELETE_ALIGNED(block, alignment);
}

/* The sized and nothrow forms leave their last arguments undeclared where they need none. */
EXPORT HOT_ENTRY void _ZdlPvm(void *block)
{
    delete_plain(block);
}

EXPORT void _ZdlPvRKSt9nothrow_t(void *block)
{
    DELETE(block);
}

EXPORT void _ZdaPvm(void *block)
{
    DELETE_ARRAY(block);
}

EXPORT void _ZdaPvRKSt9nothrow_t(void *block)
{
    DELETE_ARRAY(block);
}

EXPORT void _ZdlPvmSt11align_val_t(void *block, size_t size, size_t alignment)
{
    (void)size;
    DELETE_ALIGNED(block, alignment);
}

EXPORT void _ZdlPvSt11align_val_tRKSt9nothrow_t(void *block, size_t alignment)
{
    DELETE_ALIGNED(block, alignment);
}

EXPORT void _ZdaPvmSt11align_val_t(void *block, size_t size, size_t alignment)
{
    (void)size;
    DELETE_ARRAY_ALIGNED(block, alignment);
}

EXPORT void _ZdaPvSt11align_val_tRKSt9nothrow_t(void *block, size_t alignment)
{
    DELETE_ARRAY_ALIGNED(block, alignment);
}

SERVES(CALL_NEW, _Znwm);
SERVES(CALL_NEW, _Znam);
SERVES(CALL_NEW, _ZnwmSt11align_val_t);
SERVES(CALL_NEW, _ZnamSt11align_val_t);
SERVES(CALL_NEW, _ZnwmRKSt9nothrow_t);
SERVES(CALL_NEW, _ZnamRKSt9nothrow_t);
SERVES(CALL_NEW, _ZnwmSt11align_val_tRKSt9nothrow_t);
SERVES(CALL_NEW, _ZnamSt11align_val_tRKSt9nothrow_t);
SERVES(CALL_NEW, new_slow);
SERVES(CALL_NEW, new_in_python);
SERVES(CALL_NEW, new_sited);
SERVES(CALL_DELETE, _ZdlPv);
SERVES(CALL_DELETE, _ZdaPv);
SERVES(CALL_DELETE, _ZdlPvm);
SERVES(CALL_DELETE, _ZdlPvSt11align_val_t);
