/* The recorded kernel: where it and its modules were, and their names. */
#pragma once

#include "perfdata/record.h"
#include "target/address_space.h"

typedef struct Kernel Kernel;

Kernel *kernel_new(const Header *header, ObjectStore *store, const ObjectStoreOptions *options);
void kernel_free(Kernel *kernel);

/* `map` has its build id filled in, if the recording gives one anywhere. */
void kernel_map(Kernel *kernel, const MapRecord *map);
AddressSpace *kernel_space(Kernel *kernel);
