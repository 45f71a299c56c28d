#include "target/kernel.h"

#include "stream/host.h"
#include "target/kallsyms.h"

#include <sys/utsname.h>

struct Kernel {
    const Header *header;
    ObjectStore *store;
    ObjectStoreOptions options;
    AddressSpace space;
    Arena arena;

    BuildId build_id;
    const char *anchor_name; /* A symbol, and where it was in the recording. */
    uint64_t anchor_address;

    bool tried_symbols;
    Kallsyms *symbols; /* NULL unless they are the recorded kernel's. */
    uint64_t slide;    /* Added to a recorded address, it gives the address in `symbols`. */
};

/* The kernel itself, or one module. */
typedef struct {
    Kernel *kernel;
    const char *module;
} Part;

Kernel *kernel_new(const Header *header, ObjectStore *store, const ObjectStoreOptions *options)
{
    Kernel *kernel = g_new(Kernel, 1);
    *kernel = (Kernel){.header = header, .store = store, .options = *options, .anchor_name = ""};
    return kernel;
}

void kernel_free(Kernel *kernel)
{
    g_clear_pointer(&kernel->symbols, kallsyms_free);
    address_space_clear(&kernel->space);
    arena_clear(&kernel->arena);
    g_free(kernel);
}

static bool is_running_kernel(const Kernel *kernel)
{
    if (kernel->options.live)
        return true;
    BuildId running = host_kernel_build_id();
    if (running.size && kernel->build_id.size)
        return build_id_equal(&running, &kernel->build_id);
    struct utsname system;
    uname(&system);
    return g_strcmp0(kernel->header->os_release, system.release) == 0 &&
           g_strcmp0(kernel->header->hostname, system.nodename) == 0;
}

static void load_symbols(Kernel *kernel)
{
    kernel->tried_symbols = true;
    if (!is_running_kernel(kernel))
        return;
    kernel->symbols = kallsyms_load("/proc/kallsyms", NULL);
    uint64_t anchor = kernel->symbols ? kallsyms_anchor(kernel->symbols, kernel->anchor_name) : 0;
    if (anchor && kernel->anchor_address) {
        kernel->slide = anchor - kernel->anchor_address;
        return;
    }
    /* Without both anchors, the kernel may have moved by any amount. */
    g_clear_pointer(&kernel->symbols, kallsyms_free);
    diagnostics_add(kernel->options.diagnostics,
                    "kernel addresses are hidden, so kernel functions have no names; run as root, "
                    "or: sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1");
}

static bool provide_symbol(void *data, uint64_t address, Symbol *symbol)
{
    const Part *part = data;
    Kernel *kernel = part->kernel;
    if (!kernel->tried_symbols)
        load_symbols(kernel);
    /* Modules do not move with the kernel, so only the same boot's listing serves for them. */
    if (!kernel->symbols || (part->module && kernel->slide))
        return false;
    const KernelSymbol *found = kallsyms_find(kernel->symbols, address + kernel->slide);
    if (!found || (g_strcmp0(found->module, part->module) != 0 && !kernel->options.live))
        return false;
    *symbol = (Symbol){
        .offset = found->address - kernel->slide,
        .size = found->size,
        .name = found->name,
    };
    return true;
}

/* Recordings name a module "[NAME]", or by its file. */
static const char *module_name(Arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    char *name = arena_string(arena, slash ? slash + 1 : path + (path[0] == '['));
    name[strcspn(name, ".]")] = '\0';
    return g_strdelimit(name, "-", '_');
}

void kernel_map(Kernel *kernel, const MapRecord *map)
{
    Part *part = arena_new(&kernel->arena, Part, 1);
    part->kernel = kernel;
    ObjectKey key = {.kind = OBJECT_MODULE, .path = map->path, .build_id = map->build_id};
    Mapping mapping = {.start = map->start, .end = map->start + MIN(map->size, ~map->start)};

    if (g_str_has_prefix(map->path, KERNEL_PATH)) {
        key.kind = OBJECT_KERNEL;
        key.path = KERNEL_PATH;
        kernel->build_id = map->build_id;
        kernel->anchor_name = arena_string(&kernel->arena, map->path + strlen(KERNEL_PATH));
        kernel->anchor_address = map->offset;
        /* sonde's recorder names generated code too, wherever it lies. An empty map is one whose
         * addresses were hidden. */
        if (kernel->header->run.version || map->size == 0)
            mapping = (Mapping){.start = 0, .end = UINT64_MAX};
    } else {
        part->module = module_name(&kernel->arena, map->path);
    }
    mapping.offset = mapping.start;
    mapping.object = object_store_get(kernel->store, &key, -1);
    object_set_symbol_provider(mapping.object, provide_symbol, part);
    address_space_map(&kernel->space, &mapping);
}

AddressSpace *kernel_space(Kernel *kernel)
{
    return &kernel->space;
}
