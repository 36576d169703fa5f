# Installs the headers, the pkg-config and CMake modules, and the folder that stands in for gperftools.
# Every installed path is relative to another, so the prefix can be moved.

libdir = get_option('libdir')
compat_dir = libdir / 'hprof' / 'compat'
header_dir = get_option('includedir') / 'hprof'

install_headers(meson.project_source_root() / 'include/hprof.h', install_dir: header_dir)
install_subdir('../include', install_dir: header_dir, strip_directory: true)

libdir_to_prefix = '.'
foreach folder : libdir.split('/')
  libdir_to_prefix = libdir_to_prefix == '.' ? '..' : libdir_to_prefix / '..'
endforeach

# Outside /usr the loader would not find the library by itself.
module = {
  'LIBDIR': libdir,
  'INCLUDEDIR': get_option('includedir'),
  'RPATH': get_option('prefix') == '/usr' ? '' : ' -Wl,-rpath,${libdir}',
}
configure_file(input: 'hprof.pc.in', output: 'hprof.pc', install_dir: libdir / 'pkgconfig',
  configuration: module + {
    'NAME': 'hprof',
    'DESCRIPTION': 'A malloc with heap and CPU profilers and a leak checker',
    'VERSION': meson.project_version(),
    'TO_PREFIX': '..' / libdir_to_prefix,
  },
)

soname = 'libhprof.so.' + meson.project_version().split('.')[0]
foreach name : ['hprof-config.cmake', 'hprof-config-version.cmake']
  configure_file(input: name + '.in', output: name, install_dir: libdir / 'cmake' / 'hprof',
    format: 'cmake@',
    configuration: module + {
      'BINDIR': get_option('bindir'),
      'SONAME': soname,
      'VERSION': meson.project_version(),
      'TO_PREFIX': '../..' / libdir_to_prefix,
    },
  )
endforeach

# Links, so that the loader takes them all for one library and puts it where the first one is named.
gperftools_sonames = {
  'libprofiler': '0',
  'libtcmalloc': '4',
  'libtcmalloc_and_profiler': '4',
  'libtcmalloc_debug': '4',
  'libtcmalloc_minimal': '4',
  'libtcmalloc_minimal_debug': '4',
}
library_links = [soname]
foreach name, version : gperftools_sonames
  library_links += [name + '.so', name + '.so.' + version]
  configure_file(input: 'hprof.pc.in', output: name + '.pc', install_dir: compat_dir / 'pkgconfig',
    configuration: module + {
      'NAME': name,
      'DESCRIPTION': 'hprof in the place of gperftools',
      'VERSION': '2.10',
      'TO_PREFIX': '../../..' / libdir_to_prefix,
    },
  )
endforeach
foreach name : library_links
  install_symlink(name, install_dir: compat_dir, pointing_to: '../..' / soname)
endforeach

if build_tool
  foreach name : ['pprof', 'google-pprof']
    install_symlink(name, install_dir: compat_dir,
                    pointing_to: '../..' / libdir_to_prefix / get_option('bindir') / 'hprof')
  endforeach
endif
