#include "events/cgroup.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <mntent.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

/* A version 1 hierarchy with the perf_event controller takes it away from version 2. */
static char *find_hierarchy(void)
{
    char *found = NULL;
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (struct mntent *mount; mounts && (mount = getmntent(mounts));) {
        bool owns_it = g_str_equal(mount->mnt_type, "cgroup") && hasmntopt(mount, "perf_event");
        if (owns_it || (!found && g_str_equal(mount->mnt_type, "cgroup2"))) {
            g_free(found);
            found = g_strdup(mount->mnt_dir);
        }
    }
    if (mounts)
        endmntent(mounts);
    return found;
}

int cgroup_open(const char *name, GError **error)
{
    g_autofree char *root = find_hierarchy();
    if (!root) {
        error_format(error, 0, "no cgroups are mounted; run: mount -t cgroup2 none /sys/fs/cgroup");
        return -1;
    }
    g_autofree char *path = g_build_filename(g_str_has_prefix(name, root) ? "/" : root, name, NULL);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        error_format(error, 0, "cannot open the cgroup %s: %s; a process's is in /proc/PID/cgroup",
                     path, g_strerror(errno));
    return fd;
}

/* A cgroup's id is the inode number of its folder. */
void cgroup_visit_all(CgroupVisitor *visitor, void *data)
{
    g_autofree char *root = find_hierarchy();
    int options = FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT;
    FTS *walk = root ? fts_open((char *[]){root, NULL}, options, NULL) : NULL;
    if (!walk)
        return;
    for (FTSENT *entry; (entry = fts_read(walk));) {
        struct stat status;
        if (entry->fts_info == FTS_D && stat(entry->fts_path, &status) == 0)
            visitor(data, status.st_ino, entry->fts_level ? entry->fts_path + strlen(root) : "/");
    }
    fts_close(walk);
}
