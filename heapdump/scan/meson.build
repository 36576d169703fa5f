heapdump_sources += files(
  'caller.c',
  'safe_read.c',
  'inner_stack.c',
  'libc_threads.c',
  'memory_map.c',
  'roots.c',
  'stopped_heap.c',
  'switch_traces.c',
  'walker.c',
  'stop/by_signal.c',
  'stop/by_ptrace.c',
  'stop/world.c',
)
