fuzz_targets = files('files.c', 'sections.c', 'targets.c', 'texts.c')

executable('fuzz-blind', 'blind.c', fuzz_targets, dependencies: internal)
# This one needs the compiler and the flags that `./dev fuzz` gives.
executable('fuzz-guided', 'guided.c', fuzz_targets, dependencies: internal,
  link_args: '-fsanitize=fuzzer', build_by_default: false)
