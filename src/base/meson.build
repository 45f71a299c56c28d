sources += files(
  'arena.c',
  'config_file.c',
  'diagnostics.c',
  'error.c',
  'owner.c',
)
