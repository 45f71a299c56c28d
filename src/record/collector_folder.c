#include "record/collector_folder.h"

#include "base/error.h"
#include "base/folder.h"
#include "base/installation.h"
#include "record/collector_copy.h"
#include "record/preload.h"

static char *find_installed(GError **error)
{
    g_autofree char *home = installation_home(error);
    if (!home)
        return NULL;
    g_autofree char *built = g_canonicalize_filename("sonde-collector", home);
    g_autofree char *installed = g_canonicalize_filename("../lib/sonde-collector", home);
    if (g_file_test(built, G_FILE_TEST_IS_DIR))
        return g_steal_pointer(&built);
    if (g_file_test(installed, G_FILE_TEST_IS_DIR))
        return g_steal_pointer(&installed);
    error_format(error, 0,
                 "sonde's collector is in neither %s nor %s; install sonde, or copy that folder "
                 "along with it",
                 built, installed);
    return NULL;
}

static void clear_file(void *data)
{
    CollectorFile *file = data;
    g_free((char *)file->path);
    g_free((char *)file->bytes);
}

static char *copy_folder(const char *folder, GError **error)
{
    g_autoptr(GArray) files = g_array_sized_new(TRUE, TRUE, sizeof(CollectorFile), 1);
    g_array_set_clear_func(files, clear_file);
    g_auto(GStrv) platforms = folder_list(folder, "*");
    for (char **platform = platforms; *platform; platform++) {
        g_autofree char *path = g_build_filename(folder, *platform, COLLECTOR_FILE, NULL);
        char *bytes;
        gsize size;
        if (!g_file_get_contents(path, &bytes, &size, error))
            return NULL;
        CollectorFile file = {g_build_filename(*platform, COLLECTOR_FILE, NULL), bytes, size};
        g_array_append_val(files, file);
    }
    return collector_copy((const CollectorFile *)files->data, error);
}

char *collector_folder_find(GError **error)
{
    g_autofree char *folder = find_installed(error);
    if (folder && strpbrk(folder, COLLECTOR_FOLDER_FORBIDDEN))
        return copy_folder(folder, error);
    return g_steal_pointer(&folder);
}
