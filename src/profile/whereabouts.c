#include "profile/whereabouts.h"

#include "base/error.h"
#include "profile/archive.h"

static bool unpack(Whereabouts *whereabouts, const WhereaboutsRequest *request, GError **error)
{
    whereabouts->unpacked = scratch_new(error);
    if (!whereabouts->unpacked)
        return false;
    const char *folder = whereabouts->unpacked->path;
    if (!archive_unpack(request->path, request->force, folder, request->progress, error))
        return false;
    whereabouts->recording = g_build_filename(folder, ARCHIVE_RECORDING, NULL);
    if (!g_file_test(whereabouts->recording, G_FILE_TEST_EXISTS))
        return error_set(error,
                         "%s has no " ARCHIVE_RECORDING " in it; pack it with 'sonde archive'",
                         request->path);

    Search *search = &whereabouts->search;
    g_ptr_array_add(whereabouts->stores, g_build_filename(folder, SEARCH_PACKED_STORE, NULL));
    whereabouts->packed_root = g_build_filename(folder, SEARCH_PACKED_ROOT, NULL);
    search->packed_root = whereabouts->packed_root;
    whereabouts->packed_replaced = g_build_filename(folder, SEARCH_PACKED_REPLACED, NULL);
    search->packed_replaced = whereabouts->packed_replaced;
    whereabouts->packed_kallsyms = g_build_filename(folder, ARCHIVE_KALLSYMS, NULL);
    if (!search->kallsyms && g_file_test(whereabouts->packed_kallsyms, G_FILE_TEST_IS_REGULAR))
        search->kallsyms = whereabouts->packed_kallsyms;
    return true;
}

bool whereabouts_init(Whereabouts *whereabouts, const WhereaboutsRequest *request, GError **error)
{
    Search *search = &whereabouts->search;
    *search = *request->search;
    GPtrArray *stores = whereabouts->stores = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    if (!archive_is_at(request->path))
        whereabouts->recording = g_strdup(request->path);
    else if (!unpack(whereabouts, request, error))
        return false;

    char *cache = cache_folder(request->cache);
    g_ptr_array_add(stores, cache);
    g_ptr_array_add(stores, cache_perf_folder(request->cache));
    if (search->symfs)
        g_ptr_array_add(stores, search_rooted(search, ".debug"));
    search->cache = cache;
    search->stores = (const char *const *)stores->pdata;
    whereabouts->census.path = whereabouts->recording;
    search->debuginfod = debuginfod_new(&(DebuginfodOptions){
        census_is_hot, &whereabouts->census, request->progress, request->diagnostics});
    return true;
}

void whereabouts_clear(Whereabouts *whereabouts)
{
    g_clear_pointer(&whereabouts->search.debuginfod, debuginfod_free);
    g_clear_pointer(&whereabouts->unpacked, scratch_free);
    g_clear_pointer(&whereabouts->stores, g_ptr_array_unref);
    census_clear(&whereabouts->census);
    g_free(whereabouts->recording);
    g_free(whereabouts->packed_root);
    g_free(whereabouts->packed_replaced);
    g_free(whereabouts->packed_kallsyms);
}
