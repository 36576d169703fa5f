/* gperftools' interface to the leak checker. C++ only. It needs HEAPCHECK, for which `local` will
 * do; without that, every check passes. hprof_check_leaks in hprof.h needs no variable. */
#ifndef HPROF_GPERFTOOLS_HEAP_CHECKER_H
#define HPROF_GPERFTOOLS_HEAP_CHECKER_H

#include <stdint.h>
#include <sys/types.h>

/* Programs rely on getting these two from here. */
#include <stdarg.h>
#include <vector>

#pragma GCC visibility push(default)

/* Finds the leaks among the blocks that were allocated since it was made. */
class HeapLeakChecker
{
  public:
    explicit HeapLeakChecker(const char *name);
    ~HeapLeakChecker();

    /* Scans now, and prints the report. */
    bool NoLeaks()
    {
        return DoNoLeaks(DO_NOT_SYMBOLIZE);
    }
    bool QuickNoLeaks()
    {
        return NoLeaks();
    }
    bool BriefNoLeaks()
    {
        return NoLeaks();
    }
    bool SameHeap()
    {
        return NoLeaks();
    }
    bool QuickSameHeap()
    {
        return NoLeaks();
    }
    bool BriefSameHeap()
    {
        return NoLeaks();
    }

    /* What the last check found. */
    ssize_t BytesLeaked() const;
    ssize_t ObjectsLeaked() const;

    static bool IsActive();

    /* The checker of the whole program, or NULL if there is no check at exit. */
    static HeapLeakChecker *GlobalChecker();
    static bool NoGlobalLeaks();
    static void CancelGlobalCheck();

    /* The block that holds this address, and all that it reaches, is no leak. */
    template <typename T> static T *IgnoreObject(T *object)
    {
        DoIgnoreObject(const_cast<const void *>(static_cast<const volatile void *>(object)));
        return object;
    }
    static void UnIgnoreObject(const void *object);

    /* While one exists, what its thread allocates is ignored likewise. */
    class Disabler
    {
      public:
        Disabler();
        ~Disabler();

      private:
        Disabler(const Disabler &);
        void operator=(const Disabler &);
    };

  private:
    enum ShouldSymbolize { SYMBOLIZE, DO_NOT_SYMBOLIZE };

    bool DoNoLeaks(ShouldSymbolize);
    static void DoIgnoreObject(const void *object);

    HeapLeakChecker(const HeapLeakChecker &);
    void operator=(const HeapLeakChecker &);

    /* As big as in gperftools. */
    void *state_[7];
};

/* Holds a pointer where the leak scan cannot see it. */
template <typename T> class HiddenPointer
{
  public:
    explicit HiddenPointer(T *object) : inverted_(~reinterpret_cast<uintptr_t>(object))
    {
    }
    T *get() const
    {
        return reinterpret_cast<T *>(~inverted_);
    }

  private:
    uintptr_t inverted_;
};

/* Registers a function that runs before the check at exit, if there is to be one. */
class HeapCleaner
{
  public:
    typedef void (*void_function)(void);

    HeapCleaner(void_function cleanup);
    /* Runs them now instead. */
    static void RunHeapCleanups();
};

#pragma GCC visibility pop

#define REGISTER_HEAPCHECK_CLEANUP(name, body) \
    static void hprof_cleanup_##name()         \
    {                                          \
        body;                                  \
    }                                          \
    static HeapCleaner hprof_cleaner_##name(hprof_cleanup_##name);

#endif
