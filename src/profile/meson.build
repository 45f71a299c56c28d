sources += files(
  'frames.c',
  'health.c',
  'profile.c',
  'recording.c',
)
