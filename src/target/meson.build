sources += files(
  'address_space.c',
)
