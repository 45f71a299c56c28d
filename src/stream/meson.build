sources += files(
  'duplicates.c',
  'host.c',
  'merger.c',
  'procfs.c',
  'replay.c',
  'rings.c',
  'usage.c',
)
