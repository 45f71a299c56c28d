sources += files(
  'buildid_list.c',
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
