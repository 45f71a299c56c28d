#include "base/library.h"

#include "base/error.h"
#include "standalone/carried.h"

#include <nss.h>

bool library_load(const char *file, const char *const *names, void *functions, GError **error)
{
    for (size_t i = 0; names[i]; i++) {
        const CarriedFunction *found = carried_functions;
        while (found->name && !g_str_equal(found->name, names[i]))
            found++;
        if (!found->name)
            return error_set(error, "the static sonde lacks %s; install sonde's package instead",
                             file);
        memcpy((char *)functions + i * sizeof found->address, &found->address,
               sizeof found->address);
    }
    return true;
}

/* Any other source of users is a module of the host's C library, which may not match ours. */
__attribute__((constructor)) static void load_no_name_services(void)
{
    __nss_configure_lookup("passwd", "files");
}
