if not build_tool
  subdir_done()
endif

report_unit_sources = files(
  'test_jobs.c',
  'test_names.c',
  'test_profile.c',
  'test_util.c',
)
test('report units', executable('unit-report', report_unit_sources,
  dependencies: [criterion, tool_parts],
), timeout: 600)
