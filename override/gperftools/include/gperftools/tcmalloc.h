/* hprof's allocator under gperftools' names. These reach it even where malloc is another's. */
#ifndef HPROF_GPERFTOOLS_TCMALLOC_H
#define HPROF_GPERFTOOLS_TCMALLOC_H

#include <malloc.h>
#include <stddef.h>
#ifdef __cplusplus
#include <new>
#endif

/* The release of gperftools whose interface this is. */
#define TC_VERSION_MAJOR 2
#define TC_VERSION_MINOR 10
#define TC_VERSION_PATCH ""
#define TC_VERSION_STRING "gperftools 2.10"

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

/* Any of the three may be NULL. */
const char *tc_version(int *major, int *minor, const char **patch) __THROW;

void *tc_malloc(size_t size) __THROW;
void *tc_malloc_skip_new_handler(size_t size) __THROW;
void *tc_calloc(size_t count, size_t size) __THROW;
void *tc_realloc(void *block, size_t size) __THROW;
void *tc_memalign(size_t alignment, size_t size) __THROW;
int tc_posix_memalign(void **result, size_t alignment, size_t size) __THROW;
void *tc_valloc(size_t size) __THROW;
void *tc_pvalloc(size_t size) __THROW;

void tc_free(void *block) __THROW;
void tc_free_sized(void *block, size_t size) __THROW;
void tc_free_aligned_sized(void *block, size_t alignment, size_t size) __THROW;
void tc_cfree(void *block) __THROW;

/* As malloc_usable_size. */
size_t tc_malloc_size(void *block) __THROW;

void tc_malloc_stats(void) __THROW;
int tc_mallopt(int parameter, int value) __THROW;
struct mallinfo tc_mallinfo(void) __THROW;

/* In mode 1, a tc_ function that is out of memory calls the new_handler. Returns the old mode. */
int tc_set_new_mode(int mode) __THROW;
int tc_query_new_mode(void) __THROW;

#ifdef __cplusplus
void *tc_new(size_t size);
void *tc_new_nothrow(size_t size, const std::nothrow_t &) __THROW;
void *tc_newarray(size_t size);
void *tc_newarray_nothrow(size_t size, const std::nothrow_t &) __THROW;

void tc_delete(void *block) __THROW;
void tc_delete_sized(void *block, size_t size) __THROW;
void tc_delete_nothrow(void *block, const std::nothrow_t &) __THROW;
void tc_deletearray(void *block) __THROW;
void tc_deletearray_sized(void *block, size_t size) __THROW;
void tc_deletearray_nothrow(void *block, const std::nothrow_t &) __THROW;

#ifdef __cpp_aligned_new
void *tc_new_aligned(size_t size, std::align_val_t);
void *tc_new_aligned_nothrow(size_t size, std::align_val_t, const std::nothrow_t &) __THROW;
void *tc_newarray_aligned(size_t size, std::align_val_t);
void *tc_newarray_aligned_nothrow(size_t size, std::align_val_t, const std::nothrow_t &) __THROW;

void tc_delete_aligned(void *block, std::align_val_t) __THROW;
void tc_delete_sized_aligned(void *block, size_t size, std::align_val_t) __THROW;
void tc_delete_aligned_nothrow(void *block, std::align_val_t, const std::nothrow_t &) __THROW;
void tc_deletearray_aligned(void *block, std::align_val_t) __THROW;
void tc_deletearray_sized_aligned(void *block, size_t size, std::align_val_t) __THROW;
void tc_deletearray_aligned_nothrow(void *block, std::align_val_t, const std::nothrow_t &) __THROW;
#endif
}
#endif
#pragma GCC visibility pop

#endif
