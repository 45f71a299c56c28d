cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

# Each NAME is the cmocka program test_NAME.c.
unit_tests = [
  'base',
  'counts',
  'address_space',
  'events',
  'examples',
  'sampling',
  'demangle',
  'object',
  'probe_request',
  'cfi',
  'row_store',
  'unwind_oracle',
  'unwind_table',
  'unwind_tracing',
  'verdict',
]
foreach name : unit_tests
  program = executable('test_' + name, 'test_' + name + '.c', dependencies: [internal, cmocka],
    c_args: '-DTEST_PROGRAMS="@0@"'.format(meson.project_source_root() / 'tests/programs'))
  test(name, find_program('run'), args: program, protocol: 'tap', timeout: 120)
endforeach

# For tests/e2e/test_docs.py.
executable('parse_only', 'parse_only.c', dependencies: internal)
