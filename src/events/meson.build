sources += files(
  'cgroup.c',
  'generic.c',
  'grammar.c',
  'limits.c',
  'modifiers.c',
  'open.c',
  'resolve.c',
  'sampling.c',
  'spec.c',
  'tracefs.c',
  'tracepoint.c',
)
