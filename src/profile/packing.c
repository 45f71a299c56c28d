#include "profile/packing.h"

#include "object/file_identity.h"
#include "object/kallsyms.h"
#include "profile/archive.h"
#include "stream/host.h"

typedef struct {
    Recording *recording;
    const Search *search;
    GArray *members;
    GPtrArray *owned;
} Packing;

static char *own(Packing *packing, char *text)
{
    g_ptr_array_add(packing->owned, text);
    return text;
}

static void add(Packing *packing, ArchiveMember member)
{
    for (guint i = 0; !member.path && i < packing->members->len; i++) {
        if (g_str_equal(g_array_index(packing->members, ArchiveMember, i).name, member.name))
            return;
    }
    g_array_append_val(packing->members, member);
}

static const char *stored_name(Packing *packing, const BuildId *id, const char *role)
{
    g_autofree char *entry = search_store_entry(SEARCH_PACKED_STORE, id);
    return own(packing, g_build_filename(entry, role, NULL));
}

/* The depth takes in a directory recording's kcore_dir. */
static void add_recording(Packing *packing, const char *name, const char *path, int depth)
{
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        add(packing, (ArchiveMember){name, path});
        return;
    }
    g_autoptr(GDir) folder = depth ? g_dir_open(path, 0, NULL) : NULL;
    for (const char *part; folder && (part = g_dir_read_name(folder));) {
        if (g_regex_match_simple("^(data(\\.[0-9]+)?|kcore_dir|kallsyms|modules)$", part, 0, 0))
            add_recording(packing, own(packing, g_build_filename(name, part, NULL)),
                          own(packing, g_build_filename(path, part, NULL)), depth - 1);
    }
}

/* It is read whole, since procfs gives no sizes. */
static bool add_listing(Packing *packing, const char *name, const char *path)
{
    char *text;
    size_t size;
    if (!g_file_get_contents(path, &text, &size, NULL))
        return false;
    add(packing, (ArchiveMember){name, .bytes = own(packing, text), .size = size});
    return true;
}

static bool shows_addresses(const char *path)
{
    Kallsyms *listing =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? kallsyms_load(path, NULL) : NULL;
    bool shows = listing && !kallsyms_is_empty(listing);
    g_clear_pointer(&listing, kallsyms_free);
    return shows;
}

static void add_kernel_symbols(Packing *packing, const BuildId *id)
{
    if (packing->search->kallsyms &&
        add_listing(packing, ARCHIVE_KALLSYMS, packing->search->kallsyms))
        return;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    BuildId running = host_kernel_build_id();
    if (id->size && build_id_equal(id, &running))
        g_ptr_array_add(paths, g_strdup("/proc/kallsyms"));
    search_add_stored(packing->search, id, "kallsyms", paths);
    for (guint i = 0; i < paths->len; i++) {
        if (shows_addresses(paths->pdata[i]) &&
            add_listing(packing, stored_name(packing, id, "kallsyms"), paths->pdata[i]))
            return;
    }
}

/* Only this machine can tell that a file in perf's recording was replaced. Elsewhere its successor
 * would pass for it, by its path or by the build id that perf listed. */
static void add_missing(Packing *packing, const ObjectKey *key)
{
    Diagnostics *diagnostics = recording_diagnostics(packing->recording);
    if (recording_header(packing->recording)->run.version ||
        key->file.generation >> 32 != FILE_STAMP_LOST) {
        diagnostics_add(diagnostics,
                        "%s was not found, so the archive lacks it; if it has moved, say where "
                        "with --path-map or --symfs",
                        key->path);
        return;
    }
    search_forget_placed(packing->search, key->path);
    add(packing, (ArchiveMember){own(packing, search_marker(SEARCH_PACKED_REPLACED, key->path)),
                                 .bytes = key->path, .size = strlen(key->path)});
    diagnostics_add(diagnostics, "%s was replaced, so the archive names none of its code",
                    key->path);
}

/* The search has noted the files of ordinary objects. */
static void add_object(Packing *packing, Object *object)
{
    const ObjectKey *key = object_key(object);
    if (key->kind == OBJECT_ANONYMOUS)
        return;
    const ElfFile *file = object_file(object);
    if (key->kind == OBJECT_KERNEL)
        add_kernel_symbols(packing, &key->build_id);
    if (key->kind == OBJECT_FILE && !file && key->path[0] == '/')
        add_missing(packing, key);
    if (!file || key->kind == OBJECT_FILE || !key->build_id.size)
        return;
    const char *role = key->kind == OBJECT_VDSO ? "vdso" : "elf";
    if (file->path)
        search_note_stored(packing->search, &key->build_id, role, file->path);
    else
        add(packing, (ArchiveMember){stored_name(packing, &key->build_id, role),
                                     .bytes = file->image, .size = file->size});
}

static void add_sources(Packing *packing, GHashTable *sources)
{
    g_autoptr(GList) paths = g_list_sort(g_hash_table_get_keys(sources), (GCompareFunc)strcmp);
    const char *example = NULL;
    unsigned missing = 0;
    for (const GList *path = paths; path; path = path->next) {
        g_autofree char *found = search_find_source(packing->search, path->data);
        if (found)
            search_note_placed(packing->search, path->data, found);
        else if (missing++ == 0)
            example = path->data;
    }
    if (missing)
        diagnostics_add(recording_diagnostics(packing->recording),
                        "the archive lacks %u of %u source files, such as %s; say where they are "
                        "with --source-path or --path-map",
                        missing, g_hash_table_size(sources), example);
}

/* Naming a frame opens every file that any view will want for it. */
static void name_frames(Recording *recording, GHashTable *sources)
{
    FrameTable *frames = recording_frames(recording);
    for (FrameId id = 0; id < frame_table_count(frames); id++) {
        Sites sites = frame_table_sites(frames, id);
        for (uint32_t i = 0; i < sites.count; i++) {
            if (sites.sites[i].file)
                g_hash_table_add(sources, (char *)sites.sites[i].file);
        }
    }
}

bool packing_write(Recording *recording, const char *path, bool with_sources, size_t *count,
                   GError **error)
{
    if (!recording_gather_frames(recording, error))
        return false;
    const Whereabouts *whereabouts = recording_whereabouts(recording);
    g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(ArchiveMember));
    g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
    Packing packing = {recording, &whereabouts->search, members, owned};
    add_recording(&packing, ARCHIVE_RECORDING, whereabouts->recording, 2);

    g_autoptr(GHashTable) sources = g_hash_table_new(g_str_hash, g_str_equal);
    name_frames(recording, sources);
    g_autoptr(GPtrArray) objects = recording_objects_hit(recording);
    for (guint i = 0; i < objects->len; i++)
        add_object(&packing, objects->pdata[i]);
    if (with_sources)
        add_sources(&packing, sources);

    GHashTable *used = packing.search->used;
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(used), (GCompareFunc)strcmp);
    for (const GList *name = names; name; name = name->next)
        add(&packing, (ArchiveMember){name->data, g_hash_table_lookup(used, name->data)});
    *count = members->len;
    return archive_pack(path, (const ArchiveMember *)members->data, members->len,
                        recording_options(recording)->progress, error);
}
