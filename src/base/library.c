#include "base/library.h"

#include "base/error.h"

#include <dlfcn.h>

bool library_load(const char *file, const char *const *names, void *functions, GError **error)
{
    void *library = dlopen(file, RTLD_LAZY);
    for (size_t i = 0; names[i]; i++) {
        void *function = library ? dlsym(library, names[i]) : NULL;
        if (!function)
            return error_set(error, "%s; install %s", dlerror(), file);
        memcpy((char *)functions + i * sizeof function, &function, sizeof function);
    }
    return true;
}
