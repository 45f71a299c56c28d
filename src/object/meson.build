sources += files(
  'frame_section.c',
  'unwind_table.c',
)
