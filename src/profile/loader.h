/* Fills a profile from recordings. */
#pragma once

#include "profile/profile.h"

typedef enum {
    LOAD_SAMPLES,
    LOAD_BRANCHES, /* Each branch that a sample carries becomes a sample of its own. */
} LoadMode;

/* Reads the recordings to their ends and lays them end to end in time. They must outlive the
 * profile, whose frames are those of the first, all named. */
Profile *profile_load(const GPtrArray *recordings, LoadMode mode, Keeping keeping, GError **error);

/* Names every frame that has no name yet. */
void profile_name_frames(const Profile *profile);

/* What turns one recording's samples into a profile's. */
typedef struct Loader Loader;

Loader *loader_new(Profile *profile, const Header *header);
void loader_free(Loader *loader);

/* Only with this does it know the formats of payloads. */
void loader_set_recording(Loader *loader, Recording *recording);

/* `stack` is in the profile's own frames. */
void loader_add(Loader *loader, const Hit *hit, ProfileStack stack);

/* Adds the events that had no samples, and the CPU time of those that were added. */
void loader_finish(Loader *loader, const Tally *tally);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Loader, loader_free)
