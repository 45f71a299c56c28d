sources += files(
  'limits.c',
  'open.c',
  'sampling.c',
  'tracepoint.c',
)
