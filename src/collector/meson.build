collector_sources = core_sources + files(
  'exec.c',
  'heap.c',
  'heap_cxx.c',
  'heap_exit.c',
  'heap_maps.c',
  'io.c',
  'io_calls.c',
  'io_stdio.c',
  'jumps.c',
  'locks.c',
  'process.c',
  'ring.c',
  'rules.c',
  'shortcut.c',
  'stack.c',
  'thread.c',
  'timer.c',
  'timer_code.c',
  'timer_launch.c',
  'timer_signal.c',
  'wrappers.c',
)

# The flags and the loader's names for the CPU, of each collector.
collector_builds = {'native': [[], 'native']}
if host_machine.cpu_family() in ['x86', 'x86_64']
  collector_builds = {
    '64': [['-m64', '-march=x86-64'], 'x86_64,haswell,xeon_phi'],
    '32': [['-m32', '-march=i686'], 'i686'],
  }
endif

collector_layout = [files('lay-out'), '@OUTPUT@']
foreach name, build : collector_builds
  # It runs in programs that have no sanitizer, and is never optimised less than it is measured.
  flags = build[0] + ['-fno-sanitize=all']
  has_libc = cc.links('#include <errno.h>\nint main(void) { return errno; }', args: flags,
                      name: 'libc for the @0@ collector'.format(name))
  collector_layout += [
    shared_library('sonde-collector-' + name, has_libc ? collector_sources : 'absent.c',
      c_args: flags + ['-O2', '-fasynchronous-unwind-tables'],
      link_args: flags + (has_libc ? [
        '-Wl,-z,now', '-Wl,--version-script=' + meson.current_source_dir() / 'versions.map',
      ] : ['-nostdlib']),
      link_depends: 'versions.map',
      include_directories: include_directories('..'),
      gnu_symbol_visibility: 'hidden',
    ),
    build[1],
  ]
endforeach
