#include "target/kernel.h"

#include "target/kernel_names.h"

struct Kernel {
    const Header *header;
    ObjectStore *store;
    KernelNames *names;
    AddressSpace spaces[KERNEL_PARTS];
    Mapping image;   /* Of the kernel itself; without an object until it is known. */
    bool is_assumed; /* No record has said where it is. */
    Arena arena;
};

static const Mapping everywhere = {.start = 0, .end = UINT64_MAX};

Kernel *kernel_new(const Header *header, ObjectStore *store, const ObjectStoreOptions *options)
{
    Kernel *kernel = g_new(Kernel, 1);
    *kernel =
        (Kernel){.header = header, .store = store, .names = kernel_names_new(header, options)};
    return kernel;
}

void kernel_free(Kernel *kernel)
{
    kernel_names_free(kernel->names);
    for (KernelPart part = 0; part < KERNEL_PARTS; part++)
        address_space_clear(&kernel->spaces[part]);
    arena_clear(&kernel->arena);
    g_free(kernel);
}

/* Its offsets are run-time addresses. */
static void map_image(Kernel *kernel, const MapRecord *map)
{
    AddressSpace *space = &kernel->spaces[KERNEL_HOST];
    if (kernel->is_assumed)
        address_space_clear(space);
    KernelPlace place = {
        .release = kernel->header->os_release,
        .anchor_name = arena_string(&kernel->arena, map->path + strlen(KERNEL_PATH)),
        .anchor_address = map->offset,
        .size = map->size,
    };
    ObjectKey key = {.kind = OBJECT_KERNEL, .path = KERNEL_PATH, .build_id = map->build_id};
    Object *object = object_store_get(kernel->store, &key, -1);
    object_set_kernel_place(object, &place);
    kernel_names_serve_image(kernel->names, object, &place);

    kernel->image = (Mapping){map->start, map_record_end(map), map->start, object};
    kernel->is_assumed = false;
    /* sonde's recorder names generated code too, wherever it lies. An empty map is one whose
     * addresses were hidden. */
    bool unbounded = kernel->header->run.version || map->size == 0;
    Mapping mapping = unbounded ? everywhere : kernel->image;
    mapping.object = object;
    address_space_map(space, &mapping);
}

static void assume_image(Kernel *kernel)
{
    if (kernel->image.object)
        return;
    AddressSpace modules = kernel->spaces[KERNEL_HOST];
    kernel->spaces[KERNEL_HOST] = (AddressSpace){0};
    map_image(kernel, &(MapRecord){.path = KERNEL_PATH});
    for (uint32_t i = 0; i < modules.count; i++)
        address_space_map(&kernel->spaces[KERNEL_HOST], &modules.mappings[i]);
    address_space_clear(&modules);
    kernel->is_assumed = true;
}

/* Its offsets count from its start, so that it is one object wherever it is loaded. */
static Object *map_module(Kernel *kernel, const MapRecord *map)
{
    ObjectKey key = {.kind = OBJECT_MODULE, .path = map->path, .build_id = map->build_id};
    Object *object = object_store_get(kernel->store, &key, -1);
    Mapping mapping = {map->start, map_record_end(map), 0, object};
    address_space_map(&kernel->spaces[KERNEL_HOST], &mapping);
    return object;
}

void kernel_map(Kernel *kernel, const MapRecord *map)
{
    if (g_str_has_prefix(map->path, KERNEL_PATH)) {
        map_image(kernel, map);
        return;
    }
    Object *module = map_module(kernel, map);
    object_set_kernel_place(module, &(KernelPlace){.anchor_name = ""});
    kernel_names_serve_module(kernel->names, module, map->start);
}

/* Generated code, such as a BPF program, is an object with one function of the same name. */
void kernel_apply_symbol(Kernel *kernel, const KernelSymbolRecord *symbol)
{
    MapRecord map = {.start = symbol->address, .size = symbol->size, .path = symbol->name};
    if (symbol->removed) {
        Mapping nothing = {map.start, map_record_end(&map), map.start};
        address_space_map(&kernel->spaces[KERNEL_HOST], &nothing);
    } else {
        object_add_symbol(map_module(kernel, &map), &(Symbol){0, symbol->size, symbol->name});
    }
}

void kernel_renew_names(Kernel *kernel, Kallsyms *listing)
{
    kernel_names_renew(kernel->names, listing);
}

const Mapping *kernel_find(Kernel *kernel, KernelPart part, uint64_t address)
{
    static const char *const labels[KERNEL_PARTS] = {
        [KERNEL_HYPERVISOR] = "[hypervisor]",
        [KERNEL_GUEST] = "[guest.kernel.kallsyms]",
        [KERNEL_GUEST_USER] = "[guest.user]",
    };
    AddressSpace *space = &kernel->spaces[part];
    if (part == KERNEL_HOST) {
        assume_image(kernel);
        kernel_names_expect(kernel->names);
    } else if (space->count == 0) {
        Mapping mapping = everywhere;
        ObjectKey key = {.kind = OBJECT_KERNEL, .path = labels[part]};
        mapping.object = object_store_get(kernel->store, &key, -1);
        address_space_map(space, &mapping);
    }
    return address_space_find(space, address);
}

Object *kernel_object_for_user_address(Kernel *kernel, uint64_t address)
{
    if (address <= INT64_MAX)
        return NULL;
    assume_image(kernel);
    return kernel->image.object;
}

void kernel_mark_objects(const Kernel *kernel)
{
    object_mark(kernel->image.object);
    for (KernelPart part = 0; part < KERNEL_PARTS; part++)
        address_space_mark_objects(&kernel->spaces[part]);
}
