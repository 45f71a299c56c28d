#include "target/kernel_names.h"

#include "stream/host.h"
#include "target/vsyscall.h"

#include <sys/utsname.h>

enum {
    /* No kernel is larger. A larger map reaches to a module or to the end of memory. */
    LARGEST_KERNEL = 1 << 27,
    FIRST_PERF_WITH_KERNEL_END = 6,
    MODULE_ALIGNMENT = 4096,
};

struct KernelNames {
    const Header *header;
    ObjectStoreOptions options;
    Arena arena;
    BuildId build_id;
    KernelPlace place;

    bool is_expected;
    GThread *fetcher; /* Gives the running kernel's listing. */
    bool tried;
    Kallsyms *listing;  /* NULL unless it is the recorded kernel's. */
    bool lists_running; /* It is /proc/kallsyms. */
    uint64_t slide;     /* Added to a recorded address, it gives the listing's. */
};

typedef struct {
    KernelNames *names;
    const char *module; /* NULL for the kernel itself. */
    uint64_t start;     /* The run-time address of offset 0. */
    bool is_replaced;   /* Another build of the module is loaded now. */
} Served;

KernelNames *kernel_names_new(const Header *header, const ObjectStoreOptions *options)
{
    KernelNames *names = g_new(KernelNames, 1);
    *names = (KernelNames){.header = header, .options = *options, .place.anchor_name = ""};
    return names;
}

static void *load_running_listing(void *unused)
{
    return kallsyms_load("/proc/kallsyms", NULL);
}

static Kallsyms *take_running_listing(KernelNames *names)
{
    return names->fetcher ? g_thread_join(g_steal_pointer(&names->fetcher))
                          : load_running_listing(NULL);
}

void kernel_names_free(KernelNames *names)
{
    Kallsyms *unused = names->fetcher ? take_running_listing(names) : NULL;
    g_clear_pointer(&unused, kallsyms_free);
    g_clear_pointer(&names->listing, kallsyms_free);
    arena_clear(&names->arena);
    g_free(names);
}

static bool is_running_kernel(const KernelNames *names)
{
    if (names->options.live)
        return true;
    BuildId running = host_kernel_build_id();
    if (running.size && names->build_id.size)
        return build_id_equal(&running, &names->build_id);
    struct utsname system;
    uname(&system);
    return g_strcmp0(names->header->os_release, system.release) == 0 &&
           g_strcmp0(names->header->hostname, system.nodename) == 0;
}

/* Without both anchors the kernel may have moved by any amount, unless the user vouches for it. */
static bool adopt(KernelNames *names, Kallsyms *listing, bool is_vouched_for)
{
    if (!listing)
        return false;
    uint64_t anchor = kallsyms_anchor(listing, names->place.anchor_name);
    bool anchored = anchor && names->place.anchor_address;
    if (!anchored && !is_vouched_for) {
        kallsyms_free(listing);
        return false;
    }
    names->listing = listing;
    names->slide = anchored ? anchor - names->place.anchor_address : 0;
    return true;
}

static bool adopt_kept_listing(KernelNames *names)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    if (names->header->directory)
        g_ptr_array_add(paths,
                        g_build_filename(names->header->directory, "kcore_dir/kallsyms", NULL));
    search_add_stored(&names->options.search, &names->build_id, "kallsyms", paths);
    for (guint i = 0; i < paths->len; i++) {
        if (g_file_test(paths->pdata[i], G_FILE_TEST_IS_REGULAR) &&
            adopt(names, kallsyms_load(paths->pdata[i], NULL), false))
            return true;
    }
    return false;
}

/* perf ends the kernel's map at _etext or _edata, which differ from one build to the next. */
static bool has_other_size(const KernelNames *names)
{
    const Header *header = names->header;
    const KernelPlace *place = &names->place;
    if (header->run.version || !header->version ||
        strtol(header->version, NULL, 10) < FIRST_PERF_WITH_KERNEL_END || !place->anchor_address ||
        place->size == 0 || place->size > LARGEST_KERNEL)
        return false;
    uint64_t end = place->anchor_address + place->size + names->slide;
    uint64_t text_end = kallsyms_anchor(names->listing, "_etext");
    return text_end && end != text_end && end != kallsyms_anchor(names->listing, "_edata");
}

static void load_named_listing(KernelNames *names, const char *path)
{
    Diagnostics *diagnostics = names->options.diagnostics;
    g_autoptr(GError) error = NULL;
    if (!adopt(names, kallsyms_load(path, &error), true))
        diagnostics_add(diagnostics, "kernel functions have no names: %s", error->message);
    else if (kallsyms_is_empty(names->listing))
        diagnostics_add(diagnostics,
                        "%s is not a kallsyms listing or its addresses are hidden, so kernel "
                        "functions have no names; copy /proc/kallsyms as root",
                        path);
    else if (has_other_size(names))
        diagnostics_add(diagnostics,
                        "%s lists a kernel of another size than the recorded one, so kernel "
                        "functions may have wrong names; copy /proc/kallsyms from the machine that "
                        "recorded",
                        path);
}

static void load_listing(KernelNames *names)
{
    names->tried = true;
    Diagnostics *diagnostics = names->options.diagnostics;
    const char *named = names->options.search.kallsyms;
    if (named) {
        load_named_listing(names, named);
        return;
    }
    /* The running kernel's comes first, since it alone knows the modules that are loaded now. */
    bool is_running = is_running_kernel(names);
    names->lists_running = is_running && adopt(names, take_running_listing(names), false);
    if (names->lists_running || adopt_kept_listing(names))
        return;
    if (is_running || (names->place.anchor_name[0] && !names->place.anchor_address))
        diagnostics_add(diagnostics,
                        "kernel addresses %s hidden, so kernel functions have no names; use root, "
                        "or: sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1",
                        names->place.anchor_address || names->options.live ? "are" : "were");
    else
        diagnostics_add(diagnostics,
                        "this machine does not run the recorded kernel, so some kernel "
                        "functions have no names; give its /proc/kallsyms with --kallsyms, or its "
                        "vmlinux with -k");
}

/* A module that is loaded again may overlap its old place, and so may one after a restart without
 * address randomisation. */
static bool has_moved(const Served *served)
{
    const KernelNames *names = served->names;
    return served->module && !names->options.live &&
           kallsyms_module_start(names->listing, served->module) - served->start >=
               MODULE_ALIGNMENT;
}

/* sonde's recorder has already stored every name that a listing could give it. */
static bool has_stored_names(const KernelNames *names)
{
    return names->header->run.version && !names->options.live && !names->options.search.kallsyms &&
           names->place.anchor_address;
}

void kernel_names_expect(KernelNames *names)
{
    if (names->is_expected)
        return;
    names->is_expected = true;
    if (!names->tried && !names->options.live && !names->options.search.kallsyms &&
        !has_stored_names(names) && is_running_kernel(names))
        names->fetcher = g_thread_try_new("sonde-kallsyms", load_running_listing, NULL, NULL);
}

static bool find_in_listing(const Served *served, uint64_t offset, Symbol *symbol)
{
    KernelNames *names = served->names;
    if (has_stored_names(names))
        return false;
    if (!names->tried)
        load_listing(names);
    if (!names->listing || has_moved(served))
        return false;
    if (served->is_replaced && names->lists_running) {
        diagnostics_add(names->options.diagnostics,
                        "another build of the module %s is loaded now, so its functions have no "
                        "names; load the recorded one, or give its listing with --kallsyms",
                        served->module);
        return false;
    }
    const KernelSymbol *found =
        kallsyms_find(names->listing, served->start + offset + names->slide);
    if (!found)
        return false;
    /* Modules and generated code do not move with the kernel, so only the same boot's listing
     * serves for them. */
    bool is_own = g_strcmp0(found->module, served->module) == 0 || !served->module;
    if (!is_own || (found->module && names->slide) || found->address - names->slide < served->start)
        return false;
    *symbol = (Symbol){
        .offset = found->address - names->slide - served->start,
        .size = found->size,
        .name = found->name,
    };
    return true;
}

static bool provide_symbol(void *data, uint64_t offset, Symbol *symbol)
{
    const Served *served = data;
    return find_in_listing(served, offset, symbol) ||
           (g_strcmp0(served->names->header->arch, "x86_64") == 0 &&
            vsyscall_find_symbol(offset, symbol));
}

static bool is_replaced(const Object *module, const char *name)
{
    const BuildId *recorded = &object_key(module)->build_id;
    BuildId loaded = recorded->size ? host_module_build_id(name) : (BuildId){0};
    return loaded.size && !build_id_equal(&loaded, recorded);
}

static void serve(KernelNames *names, Object *object, const char *module, uint64_t start)
{
    Served served = {names, module, start,
                     module && !names->options.live && is_replaced(object, module)};
    object_set_symbol_provider(object, provide_symbol,
                               arena_copy(&names->arena, &served, sizeof served));
}

void kernel_names_serve_image(KernelNames *names, Object *image, const KernelPlace *place)
{
    names->build_id = object_key(image)->build_id;
    names->place = *place;
    serve(names, image, NULL, 0);
}

void kernel_names_serve_module(KernelNames *names, Object *module, uint64_t start)
{
    const char *bracketed = object_short_name(module);
    char *name = arena_string(&names->arena, bracketed + (bracketed[0] == '['));
    name[strcspn(name, "]")] = '\0';
    serve(names, module, name, start);
}

void kernel_names_renew(KernelNames *names, Kallsyms *listing)
{
    g_clear_pointer(&names->listing, kallsyms_free);
    names->tried = adopt(names, listing, false);
}
