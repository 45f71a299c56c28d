sources += files(
  'cgroup.c',
  'limits.c',
  'open.c',
  'sampling.c',
  'spec.c',
  'tracepoint.c',
)
