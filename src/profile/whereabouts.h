/* Where a recording and its files are on this machine: what the user said, with the caches,
 * debuginfod and, if the recording is in an archive, that archive's contents. */
#pragma once

#include "base/scratch.h"
#include "object/cache.h"
#include "object/debuginfod.h"
#include "profile/census.h"

typedef struct {
    char *recording;
    Search search;

    Scratch *unpacked; /* NULL unless the recording is in an archive. */
    Census census;
    GPtrArray *stores;
    char *packed_root;
    char *packed_replaced;
    char *packed_kallsyms;
} Whereabouts;

typedef struct {
    const char *path;
    bool force;
    const Search *search;
    const CacheSettings *cache;
    Progress *progress;
    Diagnostics *diagnostics;
} WhereaboutsRequest;

/* `whereabouts` must be zeroed, and must be cleared even after a failure. */
bool whereabouts_init(Whereabouts *whereabouts, const WhereaboutsRequest *request, GError **error);
void whereabouts_clear(Whereabouts *whereabouts);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Whereabouts, whereabouts_clear)
