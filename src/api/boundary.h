/* What crosses the library's boundary: errors, options and notices. */
#pragma once

#include "base/diagnostics.h"
#include "base/error.h"
#include "profile/recording.h"

#include <sonde/sonde.h>

/* Hands the failure to the caller, who may not want it. */
void boundary_fail(SondeError **error, const GError *failure);

/* Copies a struct that begins with its size, and may be older, newer or NULL, to a zeroed one. */
bool boundary_take(void *known, size_t known_size, const void *given, GError **error);

bool boundary_check_flags(uint64_t flags, uint64_t allowed, GError **error);

static inline Naming boundary_naming(uint64_t flags)
{
    return (Naming){.inlines = !(flags & SONDE_NO_INLINES), .lines = flags & SONDE_LINES};
}

/* `strings` gets copies of the arguments, and must outlive the recording. */
Recording *boundary_open(const char *path, const SondeReadOptions *given, Arena *strings,
                         GError **error);

/* NULL past the last. `taken` keeps those that `diagnostics` has handed out. */
const char *boundary_notice(Diagnostics *diagnostics, GPtrArray *taken, size_t index);
