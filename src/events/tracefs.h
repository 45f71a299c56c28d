/* The running kernel's tracepoints. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char *root; /* A path that leads there in this process. */
    int mount;  /* The descriptor that holds a private mount, or -1. */
} Tracefs;

/* Where tracefs is not mounted, this makes a mount that is in no namespace, and that a command
 * loses when it is executed. The error gives the cure. */
Tracefs *tracefs_open(GError **error);
void tracefs_free(Tracefs *tracefs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tracefs, tracefs_free)

/* The names, as SYSTEM:NAME and sorted, of the tracepoints that match both globs. */
GPtrArray *tracefs_match(const char *root, const char *system, const char *name);

/* The config of the tracepoint SYSTEM:NAME. */
bool tracefs_id(const char *root, const char *tracepoint, uint64_t *id, GError **error);

/* Where a field lies in its payload. */
bool tracefs_field_offset(const char *root, const char *tracepoint, const char *field,
                          uint32_t *offset, GError **error);

/* Whether its hits count as user mode's, as those of system calls and of probes on programs do. */
bool tracefs_fires_in_user_mode(const char *tracepoint);

/* The text that describes its payload; empty if it cannot be read. Free it with g_free. */
char *tracefs_format(const char *root, const char *tracepoint);

/* `formats` goes from SYSTEM:NAME to such a text. The result is as perf.data holds them. */
GBytes *tracefs_tracing_data(const char *root, GHashTable *formats);
