#include "collector/wrappers.h"

#include <dlfcn.h>

#define PLAIN_SYMBOL(name) {#name},
#define NAMED_SYMBOL(id, symbol) {symbol},
#define VERSIONED_SYMBOL(id, name, at, version) {#name, version},

static const struct {
    const char *name;
    const char *version;
} symbols[] = {ALL_WRAPPERS(PLAIN_SYMBOL, VERSIONED_SYMBOL) CXX_WRAPPERS(NAMED_SYMBOL)};

void *_Atomic real_functions[WRAPPED_COUNT];

const char *wrappers_name(Wrapped wrapped)
{
    return symbols[wrapped].name;
}

/* All at once and early: dlsym takes the loader's lock, and forgets the program's last dlerror. */
void wrappers_resolve(void)
{
    static _Atomic bool is_done;
    static THREAD_LOCAL volatile bool is_resolving;
    if (is_done || is_resolving)
        return;
    int saved_errno = errno;
    Guard former_guard = collector_guard;
    collector_guard = GUARD_UP;
    is_resolving = true;
    for (Wrapped i = 0; i < WRAPPED_COUNT; i++) {
        const char *version = symbols[i].version;
        void *real = version ? dlvsym(RTLD_NEXT, symbols[i].name, version) : NULL;
        real_functions[i] = real ? real : dlsym(RTLD_NEXT, symbols[i].name);
    }
    /* One that succeeds clears away the error of any that failed. */
    (void)!dlsym(RTLD_NEXT, "malloc");
    is_done = true;
    is_resolving = false;
    collector_guard = former_guard;
    errno = saved_errno;
}
