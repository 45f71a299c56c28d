sources += files(
  'arena.c',
  'config_file.c',
  'diagnostics.c',
  'error.c',
  'folder.c',
  'installation.c',
  'library.c',
  'nearest.c',
  'owner.c',
  'pages.c',
  'scratch.c',
)
