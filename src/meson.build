sources = [viewer]
subdir('core')
subdir('base')
subdir('perfdata')
subdir('object')
subdir('events')
subdir('stream')
subdir('target')
subdir('unwind')
subdir('probe')
subdir('record')
subdir('profile')
subdir('query')
subdir('views')
subdir('api')
subdir('cli')
subdir('collector')

sources += custom_target(input: 'views/export/pprof.proto', output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: [find_program('protoc-c', native: true), '--c_out=@OUTDIR@',
            '--proto_path=@CURRENT_SOURCE_DIR@/views/export', '@INPUT@'])

internal_library = static_library('internal', sources, dependencies: libraries,
  include_directories: include_directories('../include'))
internal = declare_dependency(
  link_with: internal_library,
  include_directories: include_directories('.'),
  dependencies: libraries,
)
