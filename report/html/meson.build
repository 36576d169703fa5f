tool_sources += files('code.c', 'json.c', 'page.c', 'samples.c')

embed = find_program('embed')
page_assets = {
  'page_markup': ['page.html'],
  'page_style': ['page.css'],
  'page_script': [
    'format.js', 'state.js', 'focus.js', 'kinds.js', 'profile.js', 'stacks.js', 'tree.js',
    'search.js', 'flame.js', 'table.js', 'waste.js', 'stack_list.js', 'call_tree.js',
    'details.js', 'memory.js', 'controls.js', 'main.js',
  ],
}
foreach name, sources : page_assets
  tool_sources += custom_target(name,
    input: sources, output: name + '.c', command: [embed, name, '@INPUT@'], capture: true,
  )
endforeach
