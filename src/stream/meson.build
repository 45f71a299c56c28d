sources += files(
  'host.c',
  'merger.c',
  'procfs.c',
  'replay.c',
  'rings.c',
)
