#include "record/collector_folder.h"

#include "base/error.h"
#include "base/installation.h"

char *collector_folder_find(GError **error)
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
