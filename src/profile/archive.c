#include "profile/archive.h"

#include "base/descriptor.h"
#include "base/error.h"
#include "base/library.h"
#include "base/owner.h"
#include "perfdata/destination.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    BLOCK_SIZE = 1 << 18,
    LARGEST_GIB = 32,
    MOST_MEMBERS = 200000,
    TAR_MAGIC_OFFSET = 257,
};

// clang-format off
#define FUNCTIONS(X)                                                                               \
    X(archive_entry_filetype) X(archive_entry_free) X(archive_entry_hardlink)                      \
    X(archive_entry_mtime) X(archive_entry_mtime_nsec) X(archive_entry_new)                        \
    X(archive_entry_pathname)                                                                      \
    X(archive_entry_set_mode) X(archive_entry_set_mtime) X(archive_entry_set_pathname)             \
    X(archive_entry_set_size) X(archive_entry_size) X(archive_error_string)                        \
    X(archive_filter_bytes) X(archive_free) X(archive_read_data_into_fd) X(archive_read_new)       \
    X(archive_read_next_header) X(archive_read_open_fd) X(archive_read_support_filter_zstd)        \
    X(archive_read_support_format_tar) X(archive_write_add_filter_zstd) X(archive_write_close)     \
    X(archive_write_data) X(archive_write_header) X(archive_write_new) X(archive_write_open_fd)    \
    X(archive_write_set_format_pax)
// clang-format on

typedef struct {
    struct {
        FUNCTIONS(LIBRARY_MEMBER)
    } call;
    struct archive *handle;
    const char *path;
} Tar;

static void tar_clear(Tar *tar)
{
    if (tar->handle)
        tar->call.archive_free(tar->handle);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tar, tar_clear)

static bool tar_load(Tar *tar, GError **error)
{
    static const char *const names[] = {FUNCTIONS(LIBRARY_NAME) NULL};
    return library_load("libarchive.so.13", names, &tar->call, error);
}

static bool tar_fail(const Tar *tar, const char *verb, GError **error)
{
    const char *cause = tar->call.archive_error_string(tar->handle);
    return error_set(error, "cannot %s %s: %s", verb, tar->path, cause ? cause : "it is damaged");
}

static bool write_header(Tar *tar, const char *name, int64_t size, struct timespec modified,
                         GError **error)
{
    struct archive_entry *entry = tar->call.archive_entry_new();
    tar->call.archive_entry_set_pathname(entry, name);
    tar->call.archive_entry_set_mode(entry, S_IFREG | 0600);
    tar->call.archive_entry_set_size(entry, size);
    tar->call.archive_entry_set_mtime(entry, modified.tv_sec, modified.tv_nsec);
    int status = tar->call.archive_write_header(tar->handle, entry);
    tar->call.archive_entry_free(entry);
    return status >= ARCHIVE_WARN || tar_fail(tar, "write", error);
}

static bool write_bytes(Tar *tar, const void *bytes, size_t size, GError **error)
{
    return tar->call.archive_write_data(tar->handle, bytes, size) == (ssize_t)size ||
           tar_fail(tar, "write", error);
}

static bool write_member(Tar *tar, const ArchiveMember *member, GError **error)
{
    if (!member->path)
        return write_header(tar, member->name, (int64_t)member->size, (struct timespec){time(NULL)},
                            error) &&
               write_bytes(tar, member->bytes, member->size, error);
    g_auto(Descriptor) from = open(member->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (from < 0 || fstat(from, &status) != 0)
        return error_set(error, "cannot read %s: %s", member->path, g_strerror(errno));
    if (!write_header(tar, member->name, status.st_size, status.st_mtim, error))
        return false;
    g_autofree uint8_t *block = g_malloc(BLOCK_SIZE);
    for (off_t left = status.st_size; left > 0;) {
        ssize_t got = read(from, block, (size_t)MIN(left, BLOCK_SIZE));
        if (got <= 0)
            return error_set(error, "cannot read %s: %s", member->path,
                             got ? g_strerror(errno) : "it was cut meanwhile");
        if (!write_bytes(tar, block, (size_t)got, error))
            return false;
        left -= got;
    }
    return true;
}

static bool write_members(Tar *tar, int descriptor, const ArchiveMember *members, size_t count,
                          Progress *progress, GError **error)
{
    tar->handle = tar->call.archive_write_new();
    /* Only pax keeps times to the nanosecond, by which JIT maps and replaced files are judged. */
    if (tar->call.archive_write_add_filter_zstd(tar->handle) != ARCHIVE_OK ||
        tar->call.archive_write_set_format_pax(tar->handle) != ARCHIVE_OK ||
        tar->call.archive_write_open_fd(tar->handle, descriptor) != ARCHIVE_OK)
        return tar_fail(tar, "write", error);
    for (size_t i = 0; i < count; i++) {
        progress_update(progress, "Packing", i, count);
        if (!write_member(tar, &members[i], error))
            return false;
    }
    return tar->call.archive_write_close(tar->handle) == ARCHIVE_OK ||
           tar_fail(tar, "write", error);
}

bool archive_pack(const char *path, const ArchiveMember *members, size_t count, Progress *progress,
                  GError **error)
{
    g_auto(Tar) tar = {.path = path};
    if (!tar_load(&tar, error))
        return false;
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(error, "%s is not a regular file; name another with -o", path);
    Destination destination;
    if (!destination_open(&destination, path, error))
        return false;
    bool written = write_members(&tar, destination.fd, members, count, progress, error) &&
                   destination_replace(&destination, 0600, error);
    /* After a failure, this still writes. */
    tar.call.archive_free(g_steal_pointer(&tar.handle));
    destination_clear(&destination);
    progress_end(progress);
    return written;
}

bool archive_is_at(const char *path)
{
    if (g_str_equal(path, "-") || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return false;
    g_auto(Descriptor) descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char start[TAR_MAGIC_OFFSET + sizeof "ustar"] = {0};
    if (descriptor < 0 || read(descriptor, start, sizeof start - 1) < 0)
        return false;
    bool is_recording = g_str_has_prefix(start, "PERFILE2") || g_str_has_prefix(start, "2ELIFREP");
    return !is_recording && (g_str_has_prefix(start, "\x28\xb5\x2f\xfd") ||
                             g_str_equal(start + TAR_MAGIC_OFFSET, "ustar"));
}

/* Why the member may not be unpacked, or NULL. */
static const char *objection_to(const Tar *tar, struct archive_entry *entry, const char *name)
{
    g_autofree char *bounded = g_strconcat("/", name, "/", NULL);
    if (name[0] == '/' || strstr(bounded, "/../"))
        return "leads outside the archive";
    mode_t type = tar->call.archive_entry_filetype(entry);
    if (tar->call.archive_entry_hardlink(entry) || (type != S_IFREG && type != S_IFDIR))
        return "is a link or a device";
    return NULL;
}

static bool unpack_member(Tar *tar, struct archive_entry *entry, const char *folder, GError **error)
{
    const char *name = tar->call.archive_entry_pathname(entry);
    if (!name)
        return tar_fail(tar, "unpack", error);
    const char *objection = objection_to(tar, entry, name);
    if (objection)
        return error_set(error, "%s is refused, since its '%s' %s; pack it with 'sonde archive'",
                         tar->path, name, objection);
    if (tar->call.archive_entry_filetype(entry) == S_IFDIR)
        return true;
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_auto(Descriptor) to = g_mkdir_with_parents(parent, 0700) == 0
                                ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
                                : -1;
    if (to < 0)
        return error_set(error, "cannot unpack '%s' of %s: %s", name, tar->path, g_strerror(errno));
    if (tar->call.archive_read_data_into_fd(tar->handle, to) != ARCHIVE_OK)
        return tar_fail(tar, "unpack", error);
    struct timespec modified = {tar->call.archive_entry_mtime(entry),
                                tar->call.archive_entry_mtime_nsec(entry)};
    futimens(to, (struct timespec[]){modified, modified});
    return true;
}

static bool unpack_members(Tar *tar, uint64_t packed_size, const char *folder, Progress *progress,
                           GError **error)
{
    uint64_t room = (uint64_t)LARGEST_GIB << 30;
    for (size_t count = 1;; count++) {
        struct archive_entry *entry;
        int status = tar->call.archive_read_next_header(tar->handle, &entry);
        if (status == ARCHIVE_EOF)
            return true;
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return tar_fail(tar, "unpack", error);
        uint64_t size = (uint64_t)tar->call.archive_entry_size(entry);
        if (size > room || count > MOST_MEMBERS)
            return error_set(error,
                             "%s holds more than %d GiB or %d files; if you trust it, unpack it "
                             "with tar",
                             tar->path, LARGEST_GIB, MOST_MEMBERS);
        room -= size;
        progress_update(progress, "Unpacking",
                        (uint64_t)tar->call.archive_filter_bytes(tar->handle, -1), packed_size);
        if (!unpack_member(tar, entry, folder, error))
            return false;
    }
}

bool archive_unpack(const char *path, bool force, const char *folder, Progress *progress,
                    GError **error)
{
    g_auto(Descriptor) descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    g_auto(Tar) tar = {.path = path};
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return error_set(error, "cannot open %s: %s", path, g_strerror(errno));
    if ((!force && !owner_check(&status, path, error)) || !tar_load(&tar, error))
        return false;
    tar.handle = tar.call.archive_read_new();
    if (tar.call.archive_read_support_filter_zstd(tar.handle) != ARCHIVE_OK ||
        tar.call.archive_read_support_format_tar(tar.handle) != ARCHIVE_OK ||
        tar.call.archive_read_open_fd(tar.handle, descriptor, BLOCK_SIZE) != ARCHIVE_OK)
        return tar_fail(&tar, "unpack", error);
    bool unpacked = unpack_members(&tar, (uint64_t)status.st_size, folder, progress, error);
    progress_end(progress);
    return unpacked;
}
