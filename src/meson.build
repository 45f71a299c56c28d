sources = []
subdir('core')
subdir('base')
subdir('perfdata')
subdir('object')
subdir('events')
subdir('stream')
subdir('target')
subdir('unwind')
subdir('record')
subdir('profile')
subdir('query')
subdir('views')
subdir('cli')
subdir('collector')

internal = declare_dependency(
  link_with: static_library('internal', sources, dependencies: libraries),
  include_directories: include_directories('.'),
  dependencies: libraries,
)
