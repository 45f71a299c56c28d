#include "base/folder.h"

#include <dirent.h>
#include <fnmatch.h>
#include <ftw.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    OPEN_FOLDERS = 16
};

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    remove(path);
    return 0;
}

void folder_remove(const char *path)
{
    nftw(path, remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

char **folder_list(const char *path, const char *glob)
{
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, versionsort);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.' && fnmatch(glob, entries[i]->d_name, 0) == 0)
            g_strv_builder_add(names, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return g_strv_builder_end(names);
}
