/* Where a stream's records come from: a file, or this process. */
#pragma once

#include "api/records.h"
#include "base/diagnostics.h"

typedef struct Source Source;

struct Source {
    /* Does some more work, which gives SONDE_NEXT_RECORD though it may have added none. With
     * SONDE_NEXT_END it has added the last, and its notices. */
    SondeNext (*advance)(Source *self, int timeout_ms, GError **error);
    void (*stop)(Source *self); /* May be NULL. */
    void (*free)(Source *self);
    Records *records;
    Diagnostics *diagnostics;
};

Source *file_source_new(const char *path, const SondeReadOptions *options, GError **error);
Source *live_source_new(const SondeSampleOptions *options, GError **error);
