heapdump_sources = files(
  'dump_file.c',
  'stack_counters.c',
  'profiler.c',
  'mmap_tracker.c',
  'resident.c',
  'series.c',
  'thinning.c',
  'timeline.c',
  'heap_observer.c',
  'triggers.c',
)
subdir('scan')
subdir('leaks')
subdir('holders')
