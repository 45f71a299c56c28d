/* The signals that end a recording, and a child's exit, as events on a descriptor. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    int number;         /* 0 for none. */
    bool from_terminal; /* The program was sent it too. */
} StopSignal;

/* Takes those signals over for the whole process, so call it before any thread starts, and after
 * the command has been forked. Returns the descriptor, or -1. */
int signals_open(GError **error);

/* Takes all that is pending, without waiting. */
StopSignal signals_take(int fd);
