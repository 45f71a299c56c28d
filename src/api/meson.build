api_sources = files(
  'boundary.c',
  'counters.c',
  'drainer.c',
  'file_source.c',
  'live_source.c',
  'profile.c',
  'records.c',
  'self.c',
  'stream.c',
  'table.c',
)
api_symbols = files('libsonde.map')
