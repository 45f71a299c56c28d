#include "record/collector_copy.h"

#include "base/error.h"
#include "base/folder.h"
#include "base/owner.h"

#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define NAME_PREFIX "sonde-collector-"

/* Whether no other user can replace what we put in `folder`, a path without links. */
static bool is_safe(const char *folder)
{
    g_autofree char *path = g_strdup(folder);
    for (;;) {
        struct stat status;
        if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) ||
            !owner_check(&status, path, NULL) ||
            ((status.st_mode & (S_IWGRP | S_IWOTH)) && !(status.st_mode & S_ISVTX)))
            return false;
        if (g_str_equal(path, "/"))
            return true;
        char *slash = strrchr(path, '/');
        slash[slash == path] = '\0';
    }
}

/* The place's path without links, or NULL if libraries should not or cannot be loaded from it. */
static char *resolve_place(const char *place)
{
    g_autofree char *path = g_path_is_absolute(place) ? realpath(place, NULL) : NULL;
    struct statvfs mount;
    bool is_usable = path && !strpbrk(path, COLLECTOR_FOLDER_FORBIDDEN) && is_safe(path) &&
                     statvfs(path, &mount) == 0 && !(mount.f_flag & ST_NOEXEC);
    return is_usable ? g_steal_pointer(&path) : NULL;
}

static bool holds_our_collectors(const char *folder, const CollectorFile *files)
{
    struct stat status;
    if (lstat(folder, &status) != 0 || status.st_mode != (S_IFDIR | S_IRWXU) ||
        status.st_uid != geteuid())
        return false;
    for (const CollectorFile *file = files; file->path; file++) {
        g_autofree char *path = g_build_filename(folder, file->path, NULL);
        g_autofree char *bytes = NULL;
        gsize size;
        if (!g_file_get_contents(path, &bytes, &size, NULL) || size != file->size ||
            memcmp(bytes, file->bytes, size) != 0)
            return false;
    }
    return true;
}

static char *find_unpacked(const char *place, const CollectorFile *files)
{
    g_auto(GStrv) names = folder_list(place, NAME_PREFIX "??????");
    for (char **name = names; *name; name++) {
        g_autofree char *folder = g_build_filename(place, *name, NULL);
        if (holds_our_collectors(folder, files))
            return g_steal_pointer(&folder);
    }
    return NULL;
}

static char *unpack(const char *place, const CollectorFile *files)
{
    g_autofree char *folder = g_build_filename(place, NAME_PREFIX "XXXXXX", NULL);
    if (!mkdtemp(folder))
        return NULL;
    /* It may have inherited the setgid bit. */
    bool is_whole = chmod(folder, S_IRWXU) == 0;
    for (const CollectorFile *file = files; is_whole && file->path; file++) {
        g_autofree char *path = g_build_filename(folder, file->path, NULL);
        g_autofree char *parent = g_path_get_dirname(path);
        is_whole = mkdir(parent, S_IRWXU) == 0 &&
                   g_file_set_contents_full(path, file->bytes, (gssize)file->size,
                                            G_FILE_SET_CONTENTS_CONSISTENT, S_IRWXU, NULL);
    }
    if (is_whole)
        return g_steal_pointer(&folder);
    folder_remove(folder);
    return NULL;
}

char *collector_copy(const CollectorFile *files, GError **error)
{
    const char *const places[] = {g_get_user_cache_dir(), g_get_tmp_dir()};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *place = resolve_place(places[i]);
        char *folder = place ? find_unpacked(place, files) : NULL;
        if (place && !folder)
            folder = unpack(place, files);
        if (folder)
            return folder;
    }
    error_format(error, 0,
                 "cannot unpack sonde's collector in %s or %s; name in TMPDIR a folder that has "
                 "room, allows programs, is safe from other users and has no space, colon or "
                 "dollar sign in its path",
                 places[0], places[1]);
    return NULL;
}
