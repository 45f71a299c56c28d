/* The running kernel's tracepoints. sonde never mounts tracefs. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Where tracefs is mounted, if this user can read it. The error gives the cure. Free it with
 * g_free. */
char *tracefs_root(GError **error);

/* The names, as SYSTEM:NAME and sorted, of the tracepoints that match both globs. */
GPtrArray *tracefs_match(const char *root, const char *system, const char *name);

/* The config of the tracepoint SYSTEM:NAME. */
bool tracefs_id(const char *root, const char *tracepoint, uint64_t *id, GError **error);

/* Where a field lies in its payload. */
bool tracefs_field_offset(const char *root, const char *tracepoint, const char *field,
                          uint32_t *offset, GError **error);

/* Whether its hits count as user mode's, as those of system calls and of probes on programs do. */
bool tracefs_fires_in_user_mode(const char *tracepoint);

/* The formats of these tracepoints, as perf.data holds them. */
GBytes *tracefs_tracing_data(const char *root, const GPtrArray *tracepoints);
