/* A live stream at one moment, as a profile. Hold the lock of the recent past to make it, to query
 * it and to free it. */
#pragma once

#include "profile/health.h"
#include "profile/profile.h"
#include "record/recent.h"

typedef struct {
    Snapshot *snapshot;
    Profile *profile;
    Health health;
    Diagnostics *diagnostics; /* What that calls for. */
} LiveProfile;

/* `header` is the recorder's, and must outlive it. */
LiveProfile *live_profile_new(Recent *recent, const Header *header, Naming naming);
void live_profile_free(LiveProfile *live);
