#include "object/file_identity.h"

#include "base/table.h"

#include <fcntl.h>

uint32_t file_identity_stamp(const struct stat *status)
{
    uint64_t hash = hash_pair((uint64_t)file_time_ns(status->st_mtim), (uint64_t)status->st_size);
    return MAX((uint32_t)hash, FILE_STAMP_LOST + 1);
}

void file_identity_set_stamp(FileId *id, uint32_t stamp)
{
    id->generation = (uint64_t)stamp << 32 | (uint32_t)id->generation;
}

/* Each file system has its own layout for handles, but one that has generations puts them there.
 * FS_IOC_GETVERSION would leave out tmpfs. */
static bool may_have_generation(const char *path, uint32_t generation)
{
    g_autofree struct file_handle *handle = g_malloc(sizeof *handle + MAX_HANDLE_SZ);
    handle->handle_bytes = MAX_HANDLE_SZ;
    int mount;
    return !generation || name_to_handle_at(AT_FDCWD, path, handle, &mount, AT_SYMLINK_FOLLOW) ||
           memmem(handle->f_handle, handle->handle_bytes, &generation, sizeof generation);
}

/* Device numbers are left out: on btrfs and overlayfs, stat's differ from the mapping's. */
bool file_identity_matches(const FileId *id, const char *path, const struct stat *status)
{
    uint32_t stamp = (uint32_t)(id->generation >> 32);
    return (!stamp || stamp == file_identity_stamp(status)) &&
           (!id->inode || id->inode == status->st_ino) &&
           may_have_generation(path, (uint32_t)id->generation);
}
