if get_option('fuzzers')
  subdir('fuzz')
endif
if meson.is_cross_build()
  subdir('cross')
  subdir('stress')
  subdir_done()
endif

criterion = dependency('criterion', required: get_option('tests'))
if not criterion.found()
  subdir_done()
endif

subdir('unit/library')
test('library units', executable('unit-library', library_unit_sources,
  include_directories: includes, link_with: core,
  dependencies: [criterion, zlib, cc.find_library('m')],
), timeout: 600)

subdir('stress')
subdir('unit/report')
