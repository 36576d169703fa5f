if get_option('fuzzers')
  subdir('fuzz')
endif
if meson.is_cross_build()
  subdir('cross')
  subdir('stress')
  subdir_done()
endif

criterion = dependency('criterion', required: get_option('tests'))
# Only a second opinion on the library's own unwinder, which the tests open privately.
libunwind = dependency('libunwind-generic', required: false)
if not criterion.found()
  subdir_done()
endif

subdir('unit/library')
test('library units', executable('unit-library', library_unit_sources,
  include_directories: includes, link_with: core,
  link_args: '-Wl,--wrap=residency_of_pages,--wrap=residency_swap_is_used',
  dependencies: [criterion, zlib, cc.find_library('m'),
                 libunwind.partial_dependency(compile_args: true)],
), timeout: 600)

subdir('stress')
subdir('unit/report')
