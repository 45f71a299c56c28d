sources += files(
  'archive.c',
  'census.c',
  'frames.c',
  'health.c',
  'packing.c',
  'profile.c',
  'recording.c',
  'whereabouts.c',
)
