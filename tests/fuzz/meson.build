# libFuzzer targets. scripts/fuzz sets the sanitizers for the whole build, and runs them.
library_parts = declare_dependency(link_with: core, include_directories: includes)
fuzzers = {
  'eh_frame': library_parts,
  'elf_file': tool_parts,
  'elf_symbols': [library_parts, declare_dependency(link_args: '-Wl,--wrap=module_get')],
  'line_table': tool_parts,
  'maps': library_parts,
  'names': tool_parts,
  'profile': tool_parts,
  'report': tool_parts,
  'settings': library_parts,
  'suppressions': library_parts,
}
fuzzer_programs = []
foreach name, parts : fuzzers
  fuzzer_programs += executable(name, name + '.c', dependencies: parts,
                                link_args: '-fsanitize=fuzzer')
endforeach
alias_target('fuzzers', fuzzer_programs)
