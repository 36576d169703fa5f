profile_sources = files(
  'elf_image.c',
  'gzip_stream.c',
  'locations.c',
  'module.c',
  'module_file.c',
  'output_file.c',
  'output_name.c',
  'protobuf.c',
  'symbols.c',
  'utf8.c',
  'writer.c',
)
