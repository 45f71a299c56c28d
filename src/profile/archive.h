/* An archive is a recording with the files that it uses, as a tar file compressed by zstd:
 *
 *   perf.data   The recording, a file or a folder.
 *   store/      Files known by build id, in the layout of perf's cache.
 *   root/       Files known by their paths on the recorded machine.
 *   replaced/   A marker for each path whose file had been replaced when perf listed build ids.
 *   kallsyms    The listing that the user gave, if any. */
#pragma once

#include "base/progress.h"

#include <glib.h>
#include <stdbool.h>

#define ARCHIVE_RECORDING "perf.data"
#define ARCHIVE_KALLSYMS "kallsyms"

typedef struct {
    const char *name;
    const char *path; /* NULL if `bytes` has the contents. */
    const void *bytes;
    size_t size;
} ArchiveMember;

/* The archive takes the place of `path` only when it is whole. */
bool archive_pack(const char *path, const ArchiveMember *members, size_t count, Progress *progress,
                  GError **error);

/* By its first bytes. Only a regular file can be one. */
bool archive_is_at(const char *path);

/* Writes the archive's files into `folder`, which must be empty and private. It makes nothing but
 * folders and regular files, so no name can lead outside. */
bool archive_unpack(const char *path, bool force, const char *folder, Progress *progress,
                    GError **error);
