/* Keeps what a command writes to the terminal while the interface has that.
 *
 * It is a file and not a pipe, so the command is never held up, nor harmed if sonde dies. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    int fd;
    char *path; /* NULL unless it is open. */
} Transcript;

bool transcript_open(Transcript *transcript, GError **error);

/* Prints a short one on standard error and removes it, and says where a long one is. */
void transcript_close(Transcript *transcript);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Transcript, transcript_close)
