// Needs gperftools' sonames in a process that began without them.
#include "check.h"

#include <gperftools/malloc_extension.h>
#include <gperftools/profiler.h>
#include <gperftools/tcmalloc.h>

extern "C" void plugin_main()
{
    MallocExtension *extension = MallocExtension::instance();
    // A C++ runtime that was loaded earlier deletes with libc's free.
    free(used(operator new(100)));

    void *plain = used(malloc(100)), *ours = tc_malloc(100);
    CHECK(extension->GetOwnership(plain) == MallocExtension::kNotOwned);
    CHECK(extension->GetOwnership(ours) == MallocExtension::kOwned);
    free(plain);
    tc_free(ours);

    // The C++ runtime frees this string's first buffer, and the plugin its last.
    std::string text;
    extension->GetHeapGrowthStacks(&text);
    text.reserve(100000);

    CHECK(ProfilerStart("plugin.prof"));
    burn_ms(200);
    ProfilerStop();
}
