sources += files(
  'call_tree.c',
  'catalog.c',
  'classes.c',
  'digest.c',
  'dimension.c',
  'grouping.c',
  'lineage.c',
  'selection.c',
)
