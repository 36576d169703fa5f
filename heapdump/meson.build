heapdump_sources = files(
  'dump_file.c',
  'ledger.c',
  'profiler.c',
  'regions.c',
  'resident.c',
  'series.c',
  'thinning.c',
  'timeline.c',
  'tracker.c',
  'triggers.c',
)
subdir('scan')
subdir('leaks')
