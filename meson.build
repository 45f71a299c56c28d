project('sonde', 'c',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: [
    'c_std=gnu17', 'buildtype=debugoptimized', 'warning_level=2', 'werror=true', 'sysconfdir=/etc',
    'pkgconfig.relocatable=true',
  ],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DSONDE_VERSION="@0@"'.format(meson.project_version()),
  '-DSONDE_SYSCONFDIR="@0@"'.format(get_option('prefix') / get_option('sysconfdir')),
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    '-Wformat=2',
    '-Wvla',
    '-Wno-unused-parameter',
    '-Wno-missing-field-initializers',
  ),
  language: 'c',
)

libraries = [
  dependency('glib-2.0', version: '>= 2.74', include_type: 'system'),
  dependency('inih'),
  dependency('json-c', include_type: 'system'),
  # These are loaded on demand.
  dependency('capstone', include_type: 'system').partial_dependency(compile_args: true),
  dependency('libarchive').partial_dependency(compile_args: true),
  dependency('libbpf', version: '>= 1.0').partial_dependency(compile_args: true),
  dependency('libdebuginfod').partial_dependency(compile_args: true),
  dependency('libelf'),
  # Its compiler flags ask for less than _GNU_SOURCE gives.
  dependency('ncursesw').partial_dependency(link_args: true),
  dependency('libdw'),
  dependency('libprotobuf-c'),
  dependency('libtraceevent', include_type: 'system'),
  dependency('libzstd'),
  dependency('libdeflate'),
  dependency('liblzma'),
  dependency('libxxhash'),
  dependency('threads'),
  dependency('zlib'),
  cc.find_library('iberty'),
  cc.find_library('m'),
]

subdir('tests/threads')
subdir('web')
subdir('src')
# sonde looks for this folder beside itself, and in ../lib.
collector = custom_target(output: 'sonde-collector', command: collector_layout,
  install: true, install_dir: get_option('bindir') / '../lib')
executable('sonde', 'src/cli/main.c', dependencies: internal, link_depends: collector, install: true)
subdir('src/standalone')

# GLib keeps pointers to the library's strings, so it is never unloaded.
libsonde = shared_library('sonde', api_sources, dependencies: internal,
  include_directories: 'include', gnu_symbol_visibility: 'hidden', link_depends: api_symbols,
  link_args: ['-Wl,--version-script=' + meson.project_source_root() / 'src/api/libsonde.map',
              '-Wl,-z,nodelete'],
  version: meson.project_version(), soversion: 0, install: true)
alias_target('libsonde', libsonde)
import('pkgconfig').generate(name: 'sonde', libraries: ['-L${libdir}', '-lsonde'],
  description: 'Read and query profiles, and count or sample events in this process')
install_headers('include/sonde/mark.h', 'include/sonde/sonde.h', subdir: 'sonde')
subdir('python/sonde')

datadir = get_option('datadir')
install_data('README.md', install_dir: datadir / 'doc/sonde')
install_subdir('docs', install_dir: datadir / 'doc/sonde')
install_subdir('examples', install_dir: datadir / 'doc/sonde')

# The man pages and the completions come from the option tables, so the build has to run that code.
# Meson takes any i386 program to run on x86-64, even one whose libraries lie in a sysroot.
if not meson.is_cross_build()
  custom_target('manual',
    command: [executable('make-manual', 'src/cli/make_manual.c', dependencies: internal),
              meson.current_source_dir() / 'src/cli/templates', '@OUTDIR@'],
    depend_files: files('src/cli/templates/sonde.1.in', 'src/cli/templates/sonde.bash.in',
                        'src/cli/templates/sonde.zsh.in', 'src/cli/templates/sonde.fish.in'),
    output: ['man1', 'sonde.bash', '_sonde', 'sonde.fish'],
    install: true,
    install_dir: [get_option('mandir'), datadir / 'bash-completion/completions',
                  datadir / 'zsh/site-functions', datadir / 'fish/vendor_completions.d'])
endif

subdir('tests/fuzz')
subdir('tests/unit')
