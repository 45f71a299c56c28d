sources += files(
  'address_space.c',
  'kallsyms.c',
  'kernel.c',
  'kernel_names.c',
  'replaced.c',
  'target.c',
  'tasks.c',
)
