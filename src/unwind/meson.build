sources += files(
  'stack_copy.c',
)
