# The shadow-model program on the allocator alone: with its invariants checked, and under
# ThreadSanitizer. tests/behaviour/test_malloc.py runs both.
shadow = files('../programs/malloc/shadow.c')

executable('shadow-checked', shadow, malloc_sources, malloc_entry_sources,
  link_with: core,
  c_args: library_args + ['-DHPROF_HEAP_CHECKS=1', '-fno-builtin'], include_directories: includes,
)

if not meson.is_cross_build() and get_option('b_sanitize') == 'none'
  wraps = []
  foreach name : ['malloc', 'calloc', 'realloc', 'memalign', 'free', 'malloc_usable_size', 'malloc_trim',
                  'os_fence_all_threads']
    wraps += '-Wl,--wrap=' + name
  endforeach
  executable('shadow-tsan', shadow, 'wrapped_entry.c', files('../../base/lock.c'), malloc_sources,
    link_with: core,
    c_args: ['-fsanitize=thread', '-fno-builtin', '-DMALLOC_UNDER_THREAD_SANITIZER'],
    link_args: ['-fsanitize=thread'] + wraps,
    include_directories: includes,
  )
endif
