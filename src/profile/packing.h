/* Works out which files a recording uses, by using them, and packs it with them. */
#pragma once

#include "profile/recording.h"

/* `recording` must be newly opened, with inlines and lines and a `search.used` table. Files that
 * are missing get a notice. `count` is set to the number of files packed. */
bool packing_write(Recording *recording, const char *path, bool with_sources, size_t *count,
                   GError **error);
