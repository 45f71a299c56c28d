/* SDT markers: the places that a program's authors marked for probing, in .note.stapsdt. */
#pragma once

#include "probe/sites.h"

/* The strings last as long as the binary. */
typedef struct {
    const char *provider;
    const char *name;
    const char *arguments;
    uint64_t address;
    uint64_t semaphore_offset; /* Of its counter in the file, or 0. */
} Marker;

/* Of Marker: each site that a PLACE_MARKER matches, in order of address; never empty. */
GArray *markers_find(const Binary *binary, const ProbePlace *place, GError **error);

/* The distinct "sdt_PROVIDER:NAME" of them all. Free it with g_strfreev. */
char **markers_names(const Binary *binary);

/* The kernel raises a semaphore in the first writable mapping of its page of the file. While a
 * program starts, that may be another segment's, as lld lays them out. */
bool marker_semaphore_is_shadowed(const Binary *binary, const Marker *marker);

/* As `site_at`. */
Site marker_site(Binary *binary, const Marker *marker);

/* A marker's values are arg1, arg2 and so on. The number is 0 if `argument` is not one of them. */
unsigned marker_value_count(const Site *site);
unsigned marker_value_number(const ProbeArgument *argument);

/* One of them as a raw fetch, with any name and type that `asked`, which may be NULL, gives it. */
ProbeArgument *marker_value(Binary *binary, const Site *site, unsigned number,
                            const ProbeArgument *asked, GError **error);
