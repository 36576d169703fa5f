tool_dependencies = [
  dependency('libdw', required: get_option('tool')),
  dependency('libelf', required: get_option('tool')),
  # Inflating debug sections is much of the time on big programs, and zlib takes twice as long.
  dependency('libdeflate', required: get_option('tool')),
  # For sections compressed with zstd, which libelf reads only from 0.189, if built for it.
  dependency('libzstd', required: get_option('tool')),
  # For the symbols in .gnu_debugdata.
  dependency('liblzma', required: get_option('tool')),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h', required: get_option('tool')),
  cc.find_library('m'),
  dependency('threads'),
  zlib,
]
build_tool = true
foreach needed : tool_dependencies
  build_tool = build_tool and needed.found()
endforeach
if not build_tool
  subdir_done()
endif

tool_sources = files(
  '../base/setting_value.c',
  'heading.c',
  'report.c',
  'subject.c',
  'threshold.c',
  'aggregate/ages.c',
  'aggregate/call_frames.c',
  'aggregate/filter.c',
  'aggregate/holder_paths.c',
  'aggregate/idle.c',
  'aggregate/instances.c',
  'aggregate/noise.c',
  'aggregate/python.c',
  'aggregate/standard_library.c',
  'aggregate/table.c',
  'aggregate/view.c',
  'aggregate/waits.c',
  'aggregate/wrappers.c',
  'cli/flags.c',
  'cli/parse.c',
  'commands/ask.c',
  'commands/holders.c',
  'commands/request.c',
  'commands/export.c',
  'commands/export/request.c',
  'commands/export/upload.c',
  'commands/run.c',
  'commands/run/child.c',
  'commands/run/launches.c',
  'commands/run/merged_leaks.c',
  'commands/run/own_programs.c',
  'commands/run/preload.c',
  'commands/run/python_run.c',
  'commands/run/records.c',
  'commands/run/summary.c',
  'commands/run/verdict.c',
  'commands/symbolize.c',
  'load/ending.c',
  'load/input.c',
  'load/intervals.c',
  'load/naming.c',
  'load/paths.c',
  'load/run_files.c',
  'load/source.c',
  'load/window.c',
  'model/encode.c',
  'model/merge.c',
  'model/profile.c',
  'print/callgrind.c',
  'print/contents.c',
  'print/graph.c',
  'print/growth.c',
  'print/resident.c',
  'print/waste.c',
  'print/leaks.c',
  'print/print.c',
  'print/source.c',
  'print/stacks.c',
  'print/text.c',
  'print/tree.c',
  'read/legacy.c',
  'read/legacy_cpu.c',
  'read/legacy_heap.c',
  'read/protobuf.c',
  'read/read.c',
  'read/symbolized.c',
  'symbolize/advice.c',
  'symbolize/debug_sections.c',
  'symbolize/dwarf_frames.c',
  'symbolize/elf_file.c',
  'symbolize/function_namer.c',
  'symbolize/jobs.c',
  'symbolize/line_table.c',
  'symbolize/locate.c',
  'symbolize/mini_debug_info.c',
  'symbolize/name.c',
  'symbolize/scopes.c',
  'symbolize/shorten.c',
  'symbolize/signature.c',
  'symbolize/symbol_table.c',
  'symbolize/symbolizer.c',
  'util/error.c',
  'util/file.c',
  'util/key_table.c',
  'util/memory.c',
  'util/moment.c',
  'util/pattern.c',
  'util/quantity.c',
  'util/spooled.c',
  'util/text.c',
)
subdir('holders')
subdir('html')

# Everything but main, so that unit tests and fuzzers can link it.
tool_library = static_library('hprof-report', tool_sources,
  include_directories: includes, dependencies: tool_dependencies,
)
tool_parts = declare_dependency(
  link_with: tool_library, include_directories: includes, dependencies: tool_dependencies,
)

install_man(meson.project_source_root() / 'docs/hprof.1')
install_data('cli/completion.bash', rename: 'hprof',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
