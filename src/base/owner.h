/* Whose files may be believed. A planted file could make sonde open paths, or show names, of
 * another user's choosing. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

/* Fails unless the file belongs to this user or to root. */
bool owner_check(const struct stat *status, const char *path, GError **error);
