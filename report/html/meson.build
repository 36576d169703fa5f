embed = find_program('embed')
page_assets = {
  'page_markup': ['page.html'],
  'page_style': ['page.css'],
  'page_script': ['format.js', 'stacks.js', 'flame.js', 'table.js', 'timeline.js', 'main.js'],
}
foreach name, sources : page_assets
  tool_sources += custom_target(name,
    input: sources, output: name + '.c', command: [embed, name, '@INPUT@'], capture: true,
  )
endforeach
