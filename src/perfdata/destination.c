#include "perfdata/destination.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int open_provisional(Destination *destination, const char *path)
{
    /* A symbolic link stays, and its target is what is replaced. */
    g_autofree char *target = realpath(path, NULL);
    destination->path = g_strdup(target ? target : path);
    g_autofree char *folder = g_path_get_dirname(destination->path);
    g_autofree char *name = g_build_filename(folder, ".sonde-XXXXXX", NULL);
    int fd = g_mkstemp_full(name, O_WRONLY | O_CLOEXEC, 0600);
    if (fd >= 0)
        destination->provisional_path = g_steal_pointer(&name);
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
    if (destination->fd < 0)
        return error_set(error, "cannot create %s: %s; name another file with -o", path,
                         g_strerror(errno));
    return true;
}

bool destination_publish(Destination *destination, GError **error)
{
    if (!destination->provisional_path)
        return true;
    g_autofree char *old = g_strconcat(destination->path, ".old", NULL);
    struct stat status;
    bool keep_earlier = stat(destination->path, &status) == 0 && status.st_size > 0;
    if (keep_earlier && rename(destination->path, old) != 0)
        return error_set(error, "cannot move the earlier %s to %s: %s; name another file with -o",
                         destination->name, old, g_strerror(errno));
    if (rename(destination->provisional_path, destination->path) != 0)
        return error_set(error, "cannot create %s: %s; name another file with -o",
                         destination->name, g_strerror(errno));
    g_clear_pointer(&destination->provisional_path, g_free);
    return true;
}

void destination_clear(Destination *destination)
{
    if (destination->provisional_path)
        unlink(destination->provisional_path);
    if (destination->fd >= 0)
        close(destination->fd);
    g_free(destination->provisional_path);
    g_free(destination->path);
    *destination = (Destination){.fd = -1};
}
