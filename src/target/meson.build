sources += files(
  'address_space.c',
  'kallsyms.c',
  'kernel.c',
  'target.c',
  'tasks.c',
)
