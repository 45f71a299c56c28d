carried = custom_target(output: 'carried.c', depend_files: files('../../tools/embed.py'),
  command: [find_program('../../tools/list_carried.py'), '@OUTPUT@', collector, files(
    # Not debuginfod.c: Debian has no static archive of its library.
    '../events/cpu_model.c',
    '../object/disassembler.c',
    '../profile/archive.c',
    '../unwind/bpf/program.h',
  )],
)

# By its path, or Meson would add the shared libraries that it depends on.
static_link_args = ['-static-pie', internal_library.full_path()]
# This drops libarchive's other formats, which would need libxml2 and more.
static_link_args += '-Wl,--gc-sections'
foreach name : [
  'archive', 'bpf', 'bz2', 'capstone', 'deflate', 'dw', 'elf', 'glib-2.0', 'iberty', 'inih',
  'json-c', 'lzma', 'm', 'ncursesw', 'pcre2-8', 'pfm', 'protobuf-c', 'tinfo', 'traceevent',
  'xxhash', 'z', 'zstd',
]
  static_link_args += '-l' + name
endforeach

executable('sonde-static', '../cli/main.c', 'collector_folder.c', 'library.c', carried,
  dependencies: internal.partial_dependency(compile_args: true, includes: true),
  link_depends: internal_library,
  link_args: static_link_args,
  build_by_default: false,
)
