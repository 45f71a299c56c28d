/* Whole folders. */
#pragma once

/* Removes the folder and all that is in it, as far as it can. Links are not followed. */
void folder_remove(const char *path);

/* The names in the folder that match the glob, with numbers in order. None if it cannot be read.
 * Free them with g_strfreev. */
char **folder_list(const char *path, const char *glob);
