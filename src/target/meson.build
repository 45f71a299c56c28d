sources += files(
  'address_space.c',
  'kallsyms.c',
  'kernel.c',
  'kernel_names.c',
  'target.c',
  'tasks.c',
)
