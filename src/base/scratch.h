/* A private temporary folder that goes when this process does, however it ends. */
#pragma once

#include <glib.h>

typedef struct {
    char *path;
    int lifeline; /* A child process waits for this pipe to close, and removes the folder. */
    GPid janitor;
} Scratch;

/* Call it while the process has one thread. */
Scratch *scratch_new(GError **error);
void scratch_free(Scratch *scratch);
