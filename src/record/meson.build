sources += files(
  'jit_names.c',
  'jit_runtimes.c',
  'keeper.c',
  'names.c',
  'recorder.c',
  'sampler.c',
  'scribe.c',
  'signals.c',
  'subject.c',
  'workload.c',
)
