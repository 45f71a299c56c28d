# Python's own folder for packages if that is under the prefix, else the one for any Python 3.
packages = get_option('python.purelibdir')
if packages == ''
  packages = run_command(find_program('python3', native: true), '-I', '-c',
    'import sysconfig; print(sysconfig.get_path("purelib"))', check: true).stdout().strip()
  if not packages.startswith(get_option('prefix') / 'lib')
    packages = 'lib/python3/dist-packages'
  endif
endif
package = get_option('prefix') / packages / 'sonde'

package_files = []
foreach name : [
  '__init__.py',
  '_counters.py',
  '_handle.py',
  '_native.py',
  '_profile.py',
  '_records.py',
  '_stream.py',
  '_table.py',
  'py.typed',
]
  package_files += import('fs').copyfile(name, install: true, install_dir: package)
endforeach

# The package finds the library through a relative link, both here and where it is installed.
package_files += custom_target(input: libsonde, output: 'libsonde.so.0', build_by_default: true,
  command: ['ln', '-sfr', '@INPUT@', '@OUTPUT@'])
alias_target('python-package', package_files)
libdir = run_command('realpath', '-ms', '--relative-to', package,
  get_option('prefix') / get_option('libdir'), check: true).stdout().strip()
install_symlink('libsonde.so.0', pointing_to: libdir / 'libsonde.so.0', install_dir: package)
