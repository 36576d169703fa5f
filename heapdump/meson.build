heapdump_sources = files(
  'activity.c',
  'dump_file.c',
  'stack_counters.c',
  'profiler.c',
  'mmap_tracker.c',
  'resident.c',
  'timeline.c',
  'heap_observer.c',
)
subdir('scan')
subdir('leaks')
subdir('holders')
