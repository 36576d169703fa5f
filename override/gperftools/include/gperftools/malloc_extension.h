/* Statistics and control of the allocator: MallocExtension::instance()->... from any thread.
 * Built programs call the virtual functions by position, so their order is fixed. */
#ifndef HPROF_GPERFTOOLS_MALLOC_EXTENSION_H
#define HPROF_GPERFTOOLS_MALLOC_EXTENSION_H

#include <stddef.h>
#include <stdint.h>

#include <string>
#include <vector>

static const int kMallocHistogramSize = 64;

typedef std::string MallocExtensionWriter;

#pragma GCC visibility push(default)

namespace base
{
struct MallocRange {
    enum Type { INUSE, FREE, UNMAPPED, UNKNOWN };

    uintptr_t address;
    size_t length;
    Type type;
    double fraction; /* how much of an INUSE range is handed out */
};
} // namespace base

/* A source of memory. hprof takes its own from the kernel, whichever is set. */
class SysAllocator
{
  public:
    SysAllocator()
    {
    }
    virtual ~SysAllocator();
    virtual void *Alloc(size_t size, size_t *actual_size, size_t alignment) = 0;
};

class MallocExtension
{
  public:
    enum Ownership { kUnknownOwnership, kOwned, kNotOwned };

    struct FreeListInfo {
        size_t min_object_size;
        size_t max_object_size;
        size_t total_bytes_free;
        const char *type;
    };

    typedef void RangeFunction(void *argument, const base::MallocRange *range);

    static MallocExtension *instance();
    /* Replaces what instance() returns. */
    static void Register(MallocExtension *implementation);
    /* Does nothing. */
    static void Initialize();

    virtual ~MallocExtension();

    /* As outside gperftools' debug libraries, these return true and the figures are zero. */
    virtual bool VerifyAllMemory();
    virtual bool VerifyNewMemory(const void *block);
    virtual bool VerifyArrayNewMemory(const void *block);
    virtual bool VerifyMallocMemory(const void *block);
    virtual bool MallocMemoryStats(int *blocks, size_t *total, int histogram[kMallocHistogramSize]);

    /* A summary for people, cut to fit and ended by a NUL. */
    virtual void GetStats(char *buffer, int capacity);

#if defined(_GLIBCXX_USE_CXX11_ABI) && _GLIBCXX_USE_CXX11_ABI
    /* Appends the live samples that TCMALLOC_SAMPLE_PARAMETER asks for, as text. */
    virtual void GetHeapSample(MallocExtensionWriter *writer);
    /* Appends a profile with no samples. */
    virtual void GetHeapGrowthStacks(MallocExtensionWriter *writer);
#else
    void GetHeapSample(MallocExtensionWriter *writer)
    {
        AppendText(&MallocExtension::WriteHeapSample, writer);
    }
    void GetHeapGrowthStacks(MallocExtensionWriter *writer)
    {
        AppendText(&MallocExtension::WriteHeapGrowthStacks, writer);
    }

  private:
    /* The library writes to libstdc++'s C++11 string; this std::string has another layout. */
    struct Text {
        char *bytes;
        size_t length;
        char local[16];
    };

    virtual void
    WriteHeapSample(Text *text) __asm__("_ZN15MallocExtension13GetHeapSample"
                                        "EPNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE");
    virtual void WriteHeapGrowthStacks(Text *text) __asm__(
        "_ZN15MallocExtension19GetHeapGrowthStacks"
        "EPNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE");

    void AppendText(void (MallocExtension::*write)(Text *), MallocExtensionWriter *writer)
    {
        Text text = Text();
        text.bytes = text.local;
        (this->*write)(&text);
        writer->append(text.bytes, text.length);
        if (text.bytes != text.local)
            ::operator delete(text.bytes);
    }

  public:
#endif

    /* Calls the function for each part of the heap's address space. */
    virtual void Ranges(void *argument, RangeFunction function);

    /* Both return false for an unknown name, the second also for one that is read-only. */
    virtual bool GetNumericProperty(const char *name, size_t *value);
    virtual bool SetNumericProperty(const char *name, size_t value);

    /* Empties the calling thread's cache. */
    virtual void MarkThreadIdle();
    /* Does nothing. */
    virtual void MarkThreadBusy();

    virtual SysAllocator *GetSystemAllocator();
    virtual void SetSystemAllocator(SysAllocator *allocator);

    /* Both give all unused memory back to the kernel, unless `bytes` is 0. */
    virtual void ReleaseToSystem(size_t bytes);
    virtual void ReleaseFreeMemory();

    /* At 0, unused memory goes back only on request. */
    virtual void SetMemoryReleaseRate(double rate);
    virtual double GetMemoryReleaseRate();

    /* As nallocx, and as malloc_usable_size. */
    virtual size_t GetEstimatedAllocatedSize(size_t size);
    virtual size_t GetAllocatedSize(const void *block);

    virtual Ownership GetOwnership(const void *pointer);

    /* Replaces the contents with one entry for each kind of free memory. */
    virtual void GetFreeListSizes(std::vector<FreeListInfo> *lists);

    /* Both return NULL, which means that there are none to read. */
    virtual void **ReadStackTraces(int *sample_period);
    virtual void **ReadHeapGrowthStackTraces();

    /* Bytes in the calling thread's cache. */
    virtual size_t GetThreadCacheSize();
    /* As MarkThreadIdle. */
    virtual void MarkThreadTemporarilyIdle();
};

#pragma GCC visibility pop

#endif
