compat_sources = files(
  'abi.c',
  'heap_leak_checker.c',
  'heap_ranges.c',
  'malloc_extension.c',
  'system_memory.c',
)
