#include "target/jit_files.h"

#include "base/descriptor.h"
#include "base/owner.h"
#include "stream/procfs.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* An archive holds the files that its recording used, and this machine's are not those. */
static const char *recorded_root(const Search *search)
{
    return search->symfs ? search->symfs : search->packed_root ? search->packed_root : "/";
}

void jit_home_open(JitHome *home, int32_t pid, const ObjectStoreOptions *options)
{
    *home = (JitHome){.root = -1, .inner_pid = pid};
    if (options->live) {
        g_autofree char *root = g_strdup_printf("/proc/%d/root", pid);
        home->root = open(root, O_PATH | O_CLOEXEC);
        home->user = procfs_file_user(pid);
        home->start_ns = procfs_start_ns(pid);
        if (home->root >= 0)
            home->inner_pid = procfs_inner_pid(pid);
    }
    if (home->root < 0)
        home->root = open(recorded_root(&options->search), O_PATH | O_CLOEXEC);
    home->tmp = jit_home_folder(home, "/tmp/");
}

void jit_home_close(JitHome *home)
{
    if (home->root >= 0)
        close(home->root);
    if (home->tmp >= 0)
        close(home->tmp);
    home->root = home->tmp = -1;
}

int jit_home_folder(const JitHome *home, const char *path)
{
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    int folder = fcntl(home->root, F_DUPFD_CLOEXEC, 0);
    for (char **part = parts; folder >= 0 && part[0] && part[1]; part++) {
        int outer = folder;
        folder = openat(outer, **part ? *part : ".", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        close(outer);
    }
    return folder;
}

static bool believe(const JitHome *home, const char *path, const ObjectStoreOptions *options,
                    const struct stat *status)
{
    if (!S_ISREG(status->st_mode)) {
        diagnostics_add(options->diagnostics,
                        "%s was not read, since it is %s; a JIT's file must be a regular file",
                        path,
                        S_ISLNK(status->st_mode) ? "a symbolic link" : "a special file or folder");
        return false;
    }
    g_autoptr(GError) error = NULL;
    if (options->force || status->st_uid == home->user || owner_check(status, path, &error))
        return true;
    diagnostics_add(options->diagnostics, "%s", error->message);
    return false;
}

int jit_home_file(const JitHome *home, int folder, const char *path,
                  const ObjectStoreOptions *options, struct stat *status)
{
    g_autofree char *name = g_path_get_basename(path);
    if (fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !believe(home, path, options, status))
        return -1;
    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) {
        diagnostics_add(options->diagnostics, "cannot read %s: %s", path, g_strerror(errno));
        return -1;
    }
    /* It may have been swapped meanwhile. */
    if (fstat(fd, status) != 0 || !believe(home, path, options, status)) {
        close(fd);
        return -1;
    }
    g_autofree char *found = g_build_filename(recorded_root(&options->search), path, NULL);
    search_note_placed(&options->search, path, found);
    return fd;
}

bool jit_is_raw_code(const char *path, const FileId *file)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_ino != file->inode)
        return false;
    g_auto(Descriptor) fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char magic[SELFMAG];
    return fd >= 0 && read(fd, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) != 0;
}
