tool_dependencies = [
  dependency('libdw', required: get_option('tool')),
  dependency('libelf', required: get_option('tool')),
  dependency('libdeflate', required: get_option('tool')),
  dependency('libzstd', required: get_option('tool')),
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

tool_sources = []
foreach source : run_command(list_sources, 'src/report', check: true).stdout().split()
  tool_sources += meson.project_source_root() / source
endforeach
subdir('html')

# Everything but main, so that unit tests and fuzzers can link it.
tool_library = static_library('hprof-report', tool_sources,
  include_directories: includes, dependencies: tool_dependencies,
)
tool_parts = declare_dependency(
  link_with: tool_library, include_directories: includes, dependencies: tool_dependencies,
)
hprof = executable('hprof', 'main.c', dependencies: tool_parts, install: true)

install_man(meson.project_source_root() / 'docs/hprof.1')
install_data('cli/completion.bash', rename: 'hprof',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
