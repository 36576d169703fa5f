# Built only on request: scripts/bench asks for the `workloads` target.
bench_sources = {
  'measure': 'tools/measure.c',
  'batches': 'workloads/batches.c',
  'columns': 'workloads/columns.c',
  'crowd': 'workloads/crowd.c',
  'false_sharing': 'workloads/false_sharing.c',
  'footprint': 'workloads/footprint.c',
  'grow': 'workloads/grow.c',
  'grow_steps': 'workloads/grow_steps.c',
  'handoff': 'workloads/handoff.c',
  'holders': 'workloads/holders.c',
  'idle': 'workloads/idle.c',
  'inherit': 'workloads/inherit.c',
  'large': 'workloads/large.c',
  'live_heap': 'workloads/live_heap.c',
  'operation_cost': 'workloads/operation_cost.c',
  'phases': 'workloads/phases.c',
  'replace': 'workloads/replace.c',
  'skewed': 'workloads/skewed.c',
  'trivial': 'workloads/trivial.c',
}
if add_languages('cpp', native: false, required: false)
  bench_sources += {
    'probe': 'tools/probe.cc',
    'containers': 'workloads/containers.cc',
    'trees': 'workloads/trees.cc',
  }
endif

keep_allocations = ['-fno-builtin-malloc', '-fno-builtin-calloc', '-fno-builtin-realloc',
                    '-fno-builtin-free']
bench_threads = dependency('threads')
bench_programs = []
foreach name, source : bench_sources
  bench_programs += executable(name, source,
    c_args: keep_allocations, cpp_args: keep_allocations + ['-std=c++17'],
    dependencies: bench_threads, build_by_default: false,
  )
endforeach
alias_target('workloads', bench_programs)
