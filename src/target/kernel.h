/* The recorded kernel: where it, its modules and its generated code were. */
#pragma once

#include "object/kallsyms.h"
#include "perfdata/record.h"
#include "target/address_space.h"

typedef struct Kernel Kernel;

/* Code that belongs to no process of this machine. Only the host's has names. */
typedef enum {
    KERNEL_HOST,
    KERNEL_HYPERVISOR,
    KERNEL_GUEST,
    KERNEL_GUEST_USER,
    KERNEL_PARTS,
} KernelPart;

Kernel *kernel_new(const Header *header, ObjectStore *store, const ObjectStoreOptions *options);
void kernel_free(Kernel *kernel);

/* `map` has its build id filled in, if the recording gives one anywhere. */
void kernel_map(Kernel *kernel, const MapRecord *map);
void kernel_apply_symbol(Kernel *kernel, const KernelSymbolRecord *symbol);

/* Takes over a listing of the running kernel that knows the modules which are mapped next. */
void kernel_renew_names(Kernel *kernel, Kallsyms *listing);

/* The mapping that holds `address`, or NULL. */
const Mapping *kernel_find(Kernel *kernel, KernelPart part, uint64_t address);

/* The kernel itself if the address lies in its half of the address space, else NULL. */
Object *kernel_object_for_user_address(Kernel *kernel, uint64_t address);

void kernel_mark_objects(const Kernel *kernel);
