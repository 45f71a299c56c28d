sources += files(
  'chain.c',
  'deferred.c',
  'members.c',
  'pipeline.c',
  'stack_copy.c',
)

subdir('bpf')
