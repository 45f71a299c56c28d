sources += files(
  'keeper.c',
  'names.c',
  'recorder.c',
  'sampler.c',
  'scribe.c',
  'signals.c',
  'subject.c',
  'workload.c',
)
