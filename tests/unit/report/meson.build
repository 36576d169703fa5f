if not build_tool
  subdir_done()
endif

report_units = []
foreach source : run_command(list_sources, 'tests/unit/report', check: true).stdout().split()
  report_units += meson.project_source_root() / source
endforeach
test('report units', executable('unit-report', report_units, dependencies: [criterion, tool_parts]),
  timeout: 600,
)
