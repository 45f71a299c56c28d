/* What queries look up in a profile, worked out once: its places and the names of its threads.
 *
 * A place is one level of source at a frame: an inlined call, or the real function. */
#pragma once

#include "profile/profile.h"

/* Dense, from 0. */
typedef uint32_t PlaceId;

typedef struct {
    const Function *function;
    const char *file; /* NULL when unknown. */
    uint32_t line;
    FrameId frame;
} Place;

typedef struct {
    PlaceId first; /* Of `count` in a row, innermost first; the last is the real function. */
    uint32_t count;
    PlaceId self; /* Bears the cost of a sample here: the real function, at the innermost line. */
} FramePlaces;

typedef struct {
    const char *thread; /* The last name that the thread had. */
    const char *process;
} TaskNames;

typedef struct {
    const Profile *profile;
    Place *places;
    uint32_t place_count;
    FramePlaces *frames; /* By FrameId. */
    TaskNames *tasks;    /* By TaskId. */
    uint32_t thread_count;
    uint32_t process_count;
} Catalog;

/* The profile must outlive it. */
Catalog *catalog_new(const Profile *profile);
void catalog_free(Catalog *catalog);

static inline bool place_is_unresolved(const Place *place)
{
    const Function *function = place->function;
    return !function->symbol && !function->inlined && function->kind != FRAME_TRUNCATED;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_free)
