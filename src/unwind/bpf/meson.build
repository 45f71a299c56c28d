sources += files(
  'program.c',
  'row_store.c',
  'stub.c',
  'tagged_files.c',
  'walker.c',
)

# One object serves every CPU. It sees no system header but libbpf's, which are the same for all.
libbpf_headers = dependency('libbpf').get_variable('includedir')
walk_with_dwarf = custom_target(output: 'walk.o', input: 'program/walk.c', depfile: 'walk.d',
  command: [find_program('clang', native: true), '-target', 'bpfel', '-mcpu=v3', '-std=gnu17',
            '-ffreestanding', '-O2', '-g', '-Wall', '-Wextra', '-Wno-unused-parameter', '-Werror',
            '-I', meson.project_source_root() / 'src', '-idirafter', libbpf_headers,
            '-fdebug-prefix-map=@0@=.'.format(meson.project_source_root()),
            '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
sources += custom_target(output: 'walk_bpf.c',
  input: custom_target(output: 'walk.bpf', input: walk_with_dwarf,
    command: [find_program('llvm-strip', native: true), '-g', '@INPUT@', '-o', '@OUTPUT@']),
  command: [find_program('../../../tools/embed.py'), '@OUTPUT@', '@INPUT@'])
