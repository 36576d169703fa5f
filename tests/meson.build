criterion = dependency('criterion', required: get_option('tests'))
if not criterion.found()
  subdir_done()
endif

library_units = []
foreach source : run_command(list_sources, 'tests/unit/library', check: true).stdout().split()
  library_units += meson.project_source_root() / source
endforeach
test('library units', executable('unit-library', library_units,
  include_directories: includes, link_with: core,
  dependencies: [criterion, zlib, cc.find_library('m')],
), timeout: 600)

subdir('stress')
subdir('unit/report')
