sources += files(
  'chain.c',
  'pipeline.c',
  'stack_copy.c',
)
