/* Where to look for an object's files. A zeroed Search looks only where they were. */
#pragma once

#include "base/identity.h"

#include <glib.h>

typedef struct {
    const char *symfs;    /* Stands for the recorded machine's root. */
    const char *kallsyms; /* The recorded kernel's symbols. */
    const char *vmlinux;
    /* Folders in the layout of perf's cache, where .build-id/XX/REST is a folder with a file for
     * each role. The list ends with NULL. */
    const char *const *stores;
} Search;

/* The recorded machine's `path`, as it is reached here. Free it with g_free. */
char *search_rooted(const Search *search, const char *path);

/* Appends the path that each store would have for this role, such as "elf" or "kallsyms". */
void search_add_stored(const Search *search, const BuildId *id, const char *role, GPtrArray *paths);
