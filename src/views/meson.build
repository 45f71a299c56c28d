sources += files(
  'export/folded.c',
  'output.c',
  'text/attr.c',
  'text/call_graph.c',
  'text/header.c',
  'text/script.c',
  'text/script_fields.c',
  'text/shorten.c',
  'text/stats.c',
  'text/summary.c',
  'text/table.c',
)
