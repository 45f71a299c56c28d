#include "api/boundary.h"

#include <errno.h>

enum {
    LARGEST_OPTIONS = 4096, /* Anything larger is a size that was never set. */
};

struct SondeError {
    char *message;
    int code;
};

const char *sonde_version(void)
{
    return SONDE_VERSION;
}

const char *sonde_error_message(const SondeError *error)
{
    return error->message;
}

int sonde_error_code(const SondeError *error)
{
    return error->code;
}

void sonde_error_free(SondeError *error)
{
    if (error)
        g_free(error->message);
    g_free(error);
}

void boundary_fail(SondeError **error, const GError *failure)
{
    if (!error)
        return;
    bool has_errno = failure->code > 0 && g_str_equal(g_quark_to_string(failure->domain), "sonde");
    *error = g_new(SondeError, 1);
    **error = (SondeError){g_strdup(failure->message), has_errno ? failure->code : EINVAL};
}

bool boundary_take(void *known, size_t known_size, const void *given, GError **error)
{
    if (!given)
        return true;
    size_t size = *(const size_t *)given;
    if (size < sizeof size || size > LARGEST_OPTIONS || size % sizeof size != 0)
        return error_set(error, "the options give their size as %zu; set it to their sizeof", size);
    for (size_t i = known_size; i < size; i++) {
        if (((const uint8_t *)given)[i])
            return error_set(error,
                             "an option is unknown to libsonde %s; leave it zero, or upgrade",
                             SONDE_VERSION);
    }
    memcpy(known, given, MIN(size, known_size));
    return true;
}

bool boundary_check_flags(uint64_t flags, uint64_t allowed, GError **error)
{
    return !(flags & ~allowed) ||
           error_set(error, "the flags %#" G_GINT64_MODIFIER "x mean nothing here; leave them out",
                     flags & ~allowed);
}

Recording *boundary_open(const char *path, const SondeReadOptions *given, Arena *strings,
                         GError **error)
{
    SondeReadOptions asked = {0};
    if (!boundary_take(&asked, sizeof asked, given, error) ||
        !boundary_check_flags(asked.flags, SONDE_LINES | SONDE_NO_INLINES | SONDE_FORCE, error))
        return NULL;
    if (!path) {
        error_format(error, 0, "the path is NULL; name a recording, such as perf.data");
        return NULL;
    }
    RecordingOptions options = {
        .path = arena_string(strings, path),
        .force = asked.flags & SONDE_FORCE,
        .naming = boundary_naming(asked.flags),
        .search.symfs = asked.symfs ? arena_string(strings, asked.symfs) : NULL,
    };
    return recording_open(&options, error);
}

const char *boundary_notice(Diagnostics *diagnostics, GPtrArray *taken, size_t index)
{
    for (const char *notice; (notice = diagnostics_next(diagnostics));)
        g_ptr_array_add(taken, (char *)notice);
    return index < taken->len ? taken->pdata[index] : NULL;
}
