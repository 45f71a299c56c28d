/* A thread that writes one buffer to a file while its owner fills the next. For a long text, the
 * kernel's share of the work is as great as ours. */
#pragma once

#include <glib.h>

typedef struct Courier Courier;

/* Writes the text without a courier, and empties it. Returns 0, or the errno of the failure. */
int write_and_empty(int fd, GString *text);

/* NULL if no thread can be started. */
Courier *courier_new(int fd);

/* Waits until all is written. Returns as `write_and_empty` does, of the first write that failed. */
int courier_finish(Courier *courier);

/* Takes `*text` and puts an empty buffer in its place. Returns as `courier_finish` does, of the
 * writes that have ended. */
int courier_send(Courier *courier, GString **text);
