sources += files(
  'archive.c',
  'census.c',
  'frames.c',
  'health.c',
  'live.c',
  'loader.c',
  'packing.c',
  'profile.c',
  'recording.c',
  'whereabouts.c',
)
