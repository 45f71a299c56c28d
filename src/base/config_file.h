/* One file of settings in perf's INI form. It knows the syntax, and nothing of the keys. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *key; /* "section.name", in lower case. */
    char *value;
    unsigned line; /* From 1. */
} ConfigEntry;

typedef struct {
    char *path;
    bool exists;
    GPtrArray *lines;  /* Without their newlines. */
    GArray *entries;   /* Of ConfigEntry, in the file's order. */
    unsigned bad_line; /* The first that could not be understood, or 0. */
} ConfigFile;

/* A file that is missing reads as empty. Without `force`, one of another user's is refused. */
ConfigFile *config_file_read(const char *path, bool force, GError **error);
void config_file_free(ConfigFile *file);

/* Changes the key's last line or adds one, in memory. Every other line stays as it is. */
void config_file_set(ConfigFile *file, const char *key, const char *value);

/* Replaces the file in one step. */
bool config_file_write(const ConfigFile *file, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ConfigFile, config_file_free)
