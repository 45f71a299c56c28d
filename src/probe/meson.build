sources += files(
  'binary.c',
  'kernel_files.c',
  'symbols.c',
)
