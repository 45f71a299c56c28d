#include "perfdata/destination.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char *path_of_descriptor(int fd)
{
    return g_strdup_printf("/proc/self/fd/%d", fd);
}

/* A file without a name goes with the process, even one that is killed. Not every file system can
 * make one, and it takes procfs to name it later. */
static int open_nameless(const char *folder)
{
    int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    g_autofree char *handle = path_of_descriptor(fd);
    if (fd < 0 || access(handle, F_OK) == 0)
        return fd;
    close(fd);
    return -1;
}

static int open_provisional(Destination *destination, const char *path)
{
    /* A symbolic link stays, and its target is what is replaced. */
    g_autofree char *target = realpath(path, NULL);
    destination->path = g_strdup(target ? target : path);
    g_autofree char *folder = g_path_get_dirname(destination->path);
    g_autofree char *unique = g_uuid_string_random();
    g_autofree char *name = g_strconcat(folder, "/.sonde-", unique, NULL);
    int fd = open_nameless(folder);
    if (fd < 0)
        fd = open(name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
    if (fd >= 0)
        destination->spare_path = g_steal_pointer(&name);
    return fd;
}

bool destination_open(Destination *destination, const char *path, GError **error)
{
    *destination = (Destination){.fd = -1, .name = path};
    struct stat status;
    if (g_str_equal(path, "-")) {
        if (isatty(STDOUT_FILENO))
            return error_set(error, "a recording is not text; redirect -o - to a file or a pipe");
        destination->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
        destination->name = "standard output";
        destination->is_pipe = true;
    } else if (stat(path, &status) != 0) {
        destination->fd = errno == ENOENT ? open_provisional(destination, path) : -1;
    } else if (S_ISREG(status.st_mode)) {
        destination->fd = open_provisional(destination, path);
    } else {
        destination->fd = open(path, O_WRONLY | O_CLOEXEC);
        destination->is_pipe = !S_ISBLK(status.st_mode);
    }
    if (destination->fd >= 0)
        return true;
    error_format(error, 0, "cannot create %s: %s; name another file with -o", path,
                 g_strerror(errno));
    g_clear_pointer(&destination->path, g_free);
    return false;
}

/* Only a file with a name can be renamed over another. */
static bool take_spare_name(const Destination *destination, GError **error)
{
    g_autofree char *handle = path_of_descriptor(destination->fd);
    if (access(destination->spare_path, F_OK) == 0 ||
        linkat(AT_FDCWD, handle, AT_FDCWD, destination->spare_path, AT_SYMLINK_FOLLOW) == 0)
        return true;
    return error_set(error, "cannot create %s: %s; name another file with -o", destination->name,
                     g_strerror(errno));
}

enum {
    RENAME_OLDEST,
    RENAME_EARLIER,
    RENAME_NEW,
    RENAMES,
};

/* Publishing moves each file one name along: NEW -> PATH -> PATH.old -> OLDEST. */
static GStrv list_names(const Destination *destination)
{
    GStrv names = g_new0(char *, RENAMES + 2);
    names[RENAME_OLDEST] = g_strconcat(destination->spare_path, ".old", NULL);
    names[RENAME_OLDEST + 1] = g_strconcat(destination->path, ".old", NULL);
    names[RENAME_EARLIER + 1] = g_strdup(destination->path);
    names[RENAME_NEW + 1] = g_strdup(destination->spare_path);
    return names;
}

bool destination_publish(Destination *destination, GError **error)
{
    if (!destination->spare_path)
        return true;
    if (!take_spare_name(destination, error))
        return false;
    g_auto(GStrv) names = list_names(destination);
    struct stat status;
    bool keeps_earlier = stat(destination->path, &status) == 0 && status.st_size > 0;
    for (int step = keeps_earlier ? RENAME_OLDEST : RENAME_NEW; step < RENAMES; step++) {
        if (step == RENAME_OLDEST &&
            (lstat(names[step + 1], &status) != 0 || S_ISDIR(status.st_mode)))
            continue;
        if (rename(names[step + 1], names[step]) != 0)
            return error_set(error, "cannot %s %s: %s; name another file with -o",
                             step == RENAME_NEW ? "create" : "keep as .old the earlier",
                             destination->name, g_strerror(errno));
        destination->renames_done |= 1 << step;
    }
    return true;
}

void destination_confirm(Destination *destination)
{
    if (!destination->spare_path)
        return;
    g_auto(GStrv) names = list_names(destination);
    if (destination->renames_done & 1 << RENAME_OLDEST)
        unlink(names[RENAME_OLDEST]);
    g_clear_pointer(&destination->spare_path, g_free);
}

bool destination_replace(Destination *destination, mode_t mode, GError **error)
{
    if (!destination->spare_path)
        return true;
    mode_t mask = umask(0);
    umask(mask);
    struct stat earlier;
    /* Some file systems have no permissions, and the file is no worse for that. */
    fchmod(destination->fd,
           stat(destination->path, &earlier) == 0 ? earlier.st_mode & ACCESSPERMS : mode & ~mask);
    if (!take_spare_name(destination, error))
        return false;
    if (rename(destination->spare_path, destination->path) != 0)
        return error_set(error, "cannot create %s: %s; name another file with -o",
                         destination->name, g_strerror(errno));
    g_clear_pointer(&destination->spare_path, g_free);
    return true;
}

void destination_clear(Destination *destination)
{
    if (destination->spare_path) {
        g_auto(GStrv) names = list_names(destination);
        for (int step = RENAME_NEW; step >= 0; step--) {
            if (destination->renames_done & 1 << step)
                rename(names[step], names[step + 1]);
        }
        unlink(destination->spare_path);
    }
    if (destination->fd >= 0)
        close(destination->fd);
    g_free(destination->spare_path);
    g_free(destination->path);
    *destination = (Destination){.fd = -1};
}
