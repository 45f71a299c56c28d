cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  subdir_done()
endif

# Each NAME is the cmocka program test_NAME.c.
unit_tests = [
  'base',
  'cfi',
  'unwind_oracle',
]
foreach name : unit_tests
  program = executable('test_' + name, 'test_' + name + '.c', dependencies: [internal, cmocka])
  test(name, program, protocol: 'tap', env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'}, timeout: 120)
endforeach
