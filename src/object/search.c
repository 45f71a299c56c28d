#include "object/search.h"

#include <fcntl.h>
#include <sys/stat.h>

char *search_rooted(const Search *search, const char *path)
{
    return search->symfs ? g_build_filename(search->symfs, path, NULL) : g_strdup(path);
}

/* No number of ".." leads out of `root`. */
static char *confine(const char *root, const char *path)
{
    g_autofree char *plain = g_canonicalize_filename(path, "/");
    return g_build_filename(root, plain, NULL);
}

/* OLD matches only whole parts of a path. */
static char *apply_map(const char *map, const char *path)
{
    const char *equals = strchr(map, '=');
    size_t length = (size_t)(equals - map);
    while (length && map[length - 1] == '/')
        length--;
    if (strncmp(path, map, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return g_build_filename(equals + 1, path + length, NULL);
}

void search_add_places(const Search *search, const char *path, GPtrArray *paths)
{
    for (const char *const *map = search->path_maps; *map; map++) {
        char *mapped = apply_map(*map, path);
        if (mapped)
            g_ptr_array_add(paths, mapped);
    }
    if (search->packed_root)
        g_ptr_array_add(paths, confine(search->packed_root, path));
    g_ptr_array_add(paths, search_rooted(search, path));
}

char *search_find_file(const Search *search, const char *path)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    search_add_places(search, path, paths);
    for (guint i = 0; i < paths->len; i++) {
        if (g_file_test(paths->pdata[i], G_FILE_TEST_IS_REGULAR))
            return g_ptr_array_steal_index(paths, i);
    }
    return NULL;
}

static char *find_in_source_paths(const Search *search, const char *tail)
{
    for (const char *const *list = search->source_paths; *list; list++) {
        g_auto(GStrv) folders = g_strsplit(*list, ":", 0);
        for (char **folder = folders; *folder; folder++) {
            g_autofree char *path = g_build_filename(*folder, tail, NULL);
            if (**folder && g_file_test(path, G_FILE_TEST_IS_REGULAR))
                return g_steal_pointer(&path);
        }
    }
    return NULL;
}

/* The longest tail of the path wins, since many folders have a util.c. */
char *search_find_source(const Search *search, const char *path)
{
    char *found = search_find_file(search, path);
    g_autofree char *plain = g_canonicalize_filename(path, "/");
    for (const char *tail = plain; tail && !found; tail = strchr(tail + 1, '/'))
        found = find_in_source_paths(search, tail);
    return found;
}

char *search_store_entry(const char *store, const BuildId *id)
{
    BuildIdText hex = build_id_text(id);
    return g_strdup_printf("%s/.build-id/%.2s/%s", store, hex.text, hex.text + 2);
}

char *search_marker(const char *folder, const char *path)
{
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, path, -1);
    return g_build_filename(folder, name, NULL);
}

BuildId search_fingerprint_id(uint64_t fingerprint)
{
    uint64_t bytes = GUINT64_TO_BE(fingerprint);
    return build_id_make(&bytes, fingerprint ? sizeof bytes : 0);
}

void search_add_stored(const Search *search, const BuildId *id, const char *role, GPtrArray *paths)
{
    for (const char *const *store = search->stores; id->size && store && *store; store++) {
        g_autofree char *entry = search_store_entry(*store, id);
        /* In perf's old layout the entry is the one file itself. */
        bool is_old = g_file_test(entry, G_FILE_TEST_IS_REGULAR);
        if (!is_old || !g_str_equal(role, "debug"))
            g_ptr_array_add(paths, g_build_filename(entry, is_old ? NULL : role, NULL));
    }
}

static off_t size_of(const char *path)
{
    struct stat status;
    return path && stat(path, &status) == 0 ? status.st_size : -1;
}

void search_note_stored(const Search *search, const BuildId *id, const char *role,
                        const char *found)
{
    /* The cache drops the entries whose folders have the oldest times. */
    if (search->cache) {
        g_autofree char *entry = search_store_entry(search->cache, id);
        utimensat(AT_FDCWD, entry, NULL, 0);
    }
    if (search->used) {
        g_autofree char *entry = search_store_entry(SEARCH_PACKED_STORE, id);
        g_autofree char *name = g_build_filename(entry, role, NULL);
        /* A stripped copy has the build id of the whole file, and must not take its place. */
        if (size_of(found) >= size_of(g_hash_table_lookup(search->used, name)))
            g_hash_table_insert(search->used, g_steal_pointer(&name), g_strdup(found));
    }
}

void search_note_placed(const Search *search, const char *path, const char *found)
{
    if (search->used)
        g_hash_table_insert(search->used, confine(SEARCH_PACKED_ROOT, path), g_strdup(found));
}

void search_forget_placed(const Search *search, const char *path)
{
    g_autofree char *name = confine(SEARCH_PACKED_ROOT, path);
    g_hash_table_remove(search->used, name);
}
