/* Fetches files by build id from the servers in DEBUGINFOD_URLS.
 *
 * All requests share one short allowance of waiting in vain. Once that is spent, no more are made.
 */
#pragma once

#include "base/diagnostics.h"
#include "base/progress.h"
#include "object/search.h"

typedef enum {
    DEBUGINFOD_BINARY,
    DEBUGINFOD_DEBUG_FILE,
} DebuginfodKind;

typedef struct {
    /* Whether the object that ran as `path` is worth a download. */
    bool (*is_hot)(void *data, const char *path);
    void *data;
    Progress *progress;
    Diagnostics *diagnostics;
} DebuginfodOptions;

/* NULL if no server is named. Nothing is loaded before the first request. */
Debuginfod *debuginfod_new(const DebuginfodOptions *options);
void debuginfod_free(Debuginfod *servers);

/* The path of the fetched file, whose identity the caller must check, or NULL. Free it with g_free.
 * `servers` may be NULL. `name` is the path of the object that needs it. */
char *debuginfod_fetch(Debuginfod *servers, DebuginfodKind kind, const BuildId *id,
                       const char *name);
