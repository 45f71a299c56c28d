core_sources = files(
  'cfi.c',
  'cfi_program.c',
  'cpu.c',
  'expression.c',
  'known_code.c',
  'unwind_rule.c',
  'unwind_step.c',
)
sources += core_sources
