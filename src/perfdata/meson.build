sources += files(
  'attr.c',
  'destination.c',
  'encode.c',
  'extension.c',
  'features.c',
  'file_header.c',
  'format.c',
  'header.c',
  'reader.c',
  'record.c',
  'splitter.c',
  'writer.c',
)
