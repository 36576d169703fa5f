project('hprof', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2', 'libdir=lib'],
)

cc = meson.get_compiler('c')
if host_machine.system() != 'linux' or not cc.has_header_symbol('dlfcn.h', '_dl_find_object',
                                                                args: '-D_GNU_SOURCE')
  error('hprof needs Linux with glibc 2.35 or later; macOS and musl are not supported.')
endif
if host_machine.cpu_family() not in ['x86_64', 'aarch64']
  error('hprof runs on x86-64 and aarch64 only.')
endif

add_project_arguments(
  '-D_GNU_SOURCE', '-DHPROF_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wstrict-prototypes', '-Wvla',
  language: 'c',
)
includes = include_directories('.', 'include')

zlib = dependency('zlib')

# The library opens zlib only when a profiler starts, so it takes just its headers.
library_headers = zlib.partial_dependency(compile_args: true)
library_args = ['-ftls-model=initial-exec', '-fasynchronous-unwind-tables', '-fno-plt',
                '-U_FORTIFY_SOURCE', '-ffunction-sections', '-fdata-sections']
# Intel's processors of 2015 to 2020 decode a jump slowly if it crosses such a boundary.
library_args += meson.get_compiler('c').first_supported_argument(
  '-mbranches-within-32B-boundaries', '-Wa,-mbranches-within-32B-boundaries')
if get_option('heap_checks')
  library_args += '-DHPROF_HEAP_CHECKS=1'
endif

foreach layer : ['base', 'malloc', 'profile', 'sampler', 'heapdump', 'process', 'override']
  subdir(layer)
endforeach

# Everything but the entry points, so that unit tests can link it and keep libc's malloc.
core = static_library('hprof-core',
  base_sources, malloc_sources, profile_sources, sampler_sources, heapdump_sources,
  c_args: library_args, include_directories: includes, dependencies: library_headers,
  gnu_symbol_visibility: 'hidden', pic: true,
)
# Fewer pages, mappings and symbols for each process to set up. gold and mold cannot add to their script.
layout_args = cc.get_supported_link_arguments(
  '-Wl,-z,noseparate-code', '-Wl,--script=' + meson.current_source_dir() / 'libhprof.ld')
# mold takes this list too, but then binds the listed names, and so a program's operator new is lost.
if cc.get_linker_id() == 'ld.bfd'
  layout_args += '-Wl,--dynamic-list=' + meson.current_source_dir() / 'libhprof.dynamic'
endif
libhprof = shared_library('hprof',
  malloc_entry_sources, process_sources, override_sources,
  c_args: library_args, include_directories: includes, dependencies: library_headers,
  gnu_symbol_visibility: 'hidden', link_whole: core,
  link_args: ['-Wl,-z,now', '-Wl,-z,nodelete'] + layout_args,
  link_depends: ['libhprof.ld', 'libhprof.dynamic'],
  version: meson.project_version(), install: true,
)

subdir('report')
if build_tool
  executable('hprof', 'report/main.c', dependencies: tool_parts, install: true)
endif
subdir('override/gperftools/install')
subdir('bench')
subdir('tests')
