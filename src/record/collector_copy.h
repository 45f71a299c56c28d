/* A copy of the collectors, for when LD_PRELOAD cannot name them where they are.
 *
 * It is a private folder with a random name, which later runs use again. It is never removed: a
 * program may outlive sonde with the path in its LD_PRELOAD, and in a shared place anyone could
 * then take the name. */
#pragma once

#include <glib.h>

/* What LD_PRELOAD takes for a separator or a variable. */
#define COLLECTOR_FOLDER_FORBIDDEN " :$"

typedef struct {
    const char *path; /* Within the collectors' folder. */
    const char *bytes;
    size_t size;
} CollectorFile;

/* The folder that holds `files`, which end with a row of zeros. Free it with g_free. */
char *collector_copy(const CollectorFile *files, GError **error);
