profile_sources = files(
  'elf_image.c',
  'gzip_stream.c',
  'jit_code.c',
  'locations.c',
  'module.c',
  'module_file.c',
  'perf_map.c',
  'perf_map_file.c',
  'protobuf.c',
  'symbols.c',
  'utf8.c',
  'writer.c',
)
