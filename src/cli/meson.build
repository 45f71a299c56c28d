sources += files(
  'buildid_list.c',
  'config.c',
  'config_keys.c',
  'evlist.c',
  'export.c',
  'input.c',
  'options.c',
  'record.c',
  'report.c',
  'script.c',
  'terminal.c',
  'values.c',
)
