/* Tells whether a file without a build id is the one that was mapped.
 *
 * An inode number is not enough: it is handed out again after a deletion, and a file that is
 * overwritten keeps it. The generation tells the first case. For the second, its upper half, which
 * the kernel leaves empty, may carry a stamp of the file's size and modification time. */
#pragma once

#include "base/identity.h"
#include "core/nanoseconds.h"

#include <sys/stat.h>

enum {
    FILE_STAMP_LOST = 1, /* The file that was mapped was never seen, so none matches. */
};

/* As the major device number beside that stamp: the file was another machine's or a container's. */
#define FILE_DEVICE_FOREIGN UINT32_MAX

uint32_t file_identity_stamp(const struct stat *status);
void file_identity_set_stamp(FileId *id, uint32_t stamp);

/* `status` is of the file at `path`. */
bool file_identity_matches(const FileId *id, const char *path, const struct stat *status);

static inline int64_t file_time_ns(struct timespec time)
{
    return (int64_t)nanoseconds_of(time);
}
