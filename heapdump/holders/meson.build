heapdump_sources += files(
  'classes.c',
  'graph.c',
  'holders.c',
  'root_list.c',
  'stream.c',
)
