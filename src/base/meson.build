sources += files(
  'arena.c',
  'diagnostics.c',
  'error.c',
  'owner.c',
)
