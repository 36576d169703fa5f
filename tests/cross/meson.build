# scripts/test-aarch64 runs this under the emulator.
executable('stack-capture', '../unit/library/test_stack_capture.c',
  include_directories: includes, link_with: core,
)
