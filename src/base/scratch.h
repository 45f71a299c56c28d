/* A private temporary folder that goes when this process does, however it ends. */
#pragma once

#include <glib.h>

typedef struct {
    char *path;
    int lifeline; /* A child process waits for this socket to end, and removes the folder. */
    GPid janitor;
} Scratch;

/* It forks. The child takes no lock but malloc's, so other threads may be running. */
Scratch *scratch_new(GError **error);
void scratch_free(Scratch *scratch);
