sources += files(
  'binary.c',
  'kernel_files.c',
  'registry.c',
  'symbols.c',
)
