#include "base/installation.h"

#include "base/error.h"

char *installation_home(GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    if (self)
        return g_path_get_dirname(self);
    error_format(error, 0, "cannot tell where sonde is installed; mount /proc");
    return NULL;
}

char *installation_config_folder(void)
{
    g_autofree char *home = installation_home(NULL);
    if (!home || !g_str_has_suffix(home, "/bin") || g_str_equal(home, "/usr/bin"))
        return g_strdup(SONDE_SYSCONFDIR);
    return g_canonicalize_filename("../etc", home);
}
