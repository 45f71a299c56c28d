#include "object/search.h"

char *search_rooted(const Search *search, const char *path)
{
    return search->symfs ? g_build_filename(search->symfs, path, NULL) : g_strdup(path);
}

void search_add_stored(const Search *search, const BuildId *id, const char *role, GPtrArray *paths)
{
    BuildIdText hex = build_id_text(id);
    for (const char *const *store = search->stores; id->size && store && *store; store++)
        g_ptr_array_add(paths, g_strdup_printf("%s/.build-id/%.2s/%s/%s", *store, hex.text,
                                               hex.text + 2, role));
}
