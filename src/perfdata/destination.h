/* Where a recording is written. Earlier recordings can be put back until the new one is under
 * way, so a command that fails to start costs nothing. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    int fd;
    bool is_pipe;     /* It cannot seek. */
    const char *name; /* For messages. */
    char *path;       /* The regular file to become, else NULL. */
    char *spare_path; /* Its name until it is published; NULL once it is confirmed. */
    int renames_done; /* A bit for each step of publishing. */
} Destination;

/* "-" is standard output. `path` must outlive the destination. */
bool destination_open(Destination *destination, const char *path, GError **error);

/* Gives the file its name, and an earlier one the name PATH.old. */
bool destination_publish(Destination *destination, GError **error);
void destination_confirm(Destination *destination);

/* In place of those two, for a file that can be made again: it replaces an earlier one and takes
 * its permissions, or else has `mode` less the umask. */
bool destination_replace(Destination *destination, mode_t mode, GError **error);

/* Unless it was confirmed, removes the file and puts earlier ones back as they were. */
void destination_clear(Destination *destination);
