sources += files(
  'export/folded.c',
  'output.c',
  'text/attr.c',
  'text/header.c',
  'text/script.c',
  'text/script_fields.c',
)
