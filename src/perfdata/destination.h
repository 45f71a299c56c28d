/* Where a recording is written. An earlier recording is not touched until the new one is under
 * way, so a command that fails to start costs nothing. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    int fd;
    bool is_pipe;           /* It cannot seek. */
    const char *name;       /* For messages. */
    char *path;             /* The regular file to become, else NULL. */
    char *provisional_path; /* Its name until it is published. */
} Destination;

/* "-" is standard output. `path` must outlive the destination. */
bool destination_open(Destination *destination, const char *path, GError **error);

/* Gives the file its name, and an earlier one the name PATH.old. */
bool destination_publish(Destination *destination, GError **error);

/* Removes a file that was never published. */
void destination_clear(Destination *destination);
