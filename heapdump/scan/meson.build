heapdump_sources += files(
  'caller.c',
  'fault_guard.c',
  'inner_stack.c',
  'libc_threads.c',
  'memory_map.c',
  'roots.c',
  'still_heap.c',
  'switch_traces.c',
  'walker.c',
  'stop/parking.c',
  'stop/tracer.c',
  'stop/world.c',
)
