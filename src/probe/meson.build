sources += files(
  'binary.c',
  'exits.c',
  'instructions.c',
  'kernel_files.c',
  'markers.c',
  'names.c',
  'operand.c',
  'plan.c',
  'registry.c',
  'request.c',
  'symbols.c',
  'targets.c',
)
