/* Statistics and control of the allocator, for C. malloc_extension.h describes each function. */
#ifndef HPROF_GPERFTOOLS_MALLOC_EXTENSION_C_H
#define HPROF_GPERFTOOLS_MALLOC_EXTENSION_C_H

#include <stddef.h>
#include <sys/types.h>

#define kMallocExtensionHistogramSize 64

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

int MallocExtension_VerifyAllMemory(void);
int MallocExtension_VerifyNewMemory(const void *block);
int MallocExtension_VerifyArrayNewMemory(const void *block);
int MallocExtension_VerifyMallocMemory(const void *block);
int MallocExtension_MallocMemoryStats(int *blocks, size_t *total,
                                      int histogram[kMallocExtensionHistogramSize]);

void MallocExtension_GetStats(char *buffer, int capacity);
int MallocExtension_GetNumericProperty(const char *name, size_t *value);
int MallocExtension_SetNumericProperty(const char *name, size_t value);

void MallocExtension_MarkThreadIdle(void);
void MallocExtension_MarkThreadTemporarilyIdle(void);
void MallocExtension_MarkThreadBusy(void);
size_t MallocExtension_GetThreadCacheSize(void);

void MallocExtension_ReleaseToSystem(size_t bytes);
void MallocExtension_ReleaseFreeMemory(void);
void MallocExtension_SetMemoryReleaseRate(double rate);
double MallocExtension_GetMemoryReleaseRate(void);

size_t MallocExtension_GetEstimatedAllocatedSize(size_t size);
size_t MallocExtension_GetAllocatedSize(const void *block);

typedef enum {
    MallocExtension_kUnknownOwnership,
    MallocExtension_kOwned,
    MallocExtension_kNotOwned
} MallocExtension_Ownership;

MallocExtension_Ownership MallocExtension_GetOwnership(const void *pointer);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop

#endif
