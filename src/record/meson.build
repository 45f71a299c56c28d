sources += files(
  'keeper.c',
  'jit_names.c',
  'jit_runtimes.c',
  'names.c',
  'recorder.c',
  'sampler.c',
  'scribe.c',
  'signals.c',
  'subject.c',
  'workload.c',
)
