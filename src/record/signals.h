/* The signals that end a recording, and a child's exit, as events on a descriptor.
 *
 * The program must get each such signal exactly once, but the kernel does not say whether one was
 * sent to sonde alone or to its whole process group. A witness tells: an idle process in that
 * group, which can be asked what it was sent. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    int fd; /* Readable when there is something to take. */
    int witness_channel;
    pid_t witness; /* 0 when there is none. */
} Signals;

/* Takes those signals over for the whole process, so call it before any thread starts, and after
 * the command has been forked. `toggle` is one more to take, or 0. */
bool signals_open(Signals *signals, bool with_witness, int toggle, GError **error);
void signals_close(Signals *signals);

/* The next signal that asks sonde to stop or to toggle, or 0. It waits for any event up to this
 * long. */
int signals_take(const Signals *signals, int timeout_ms);

/* Whether the process was sent the signal just taken, as a member of sonde's group. */
bool signals_reached(const Signals *signals, int number, pid_t process);

/* While they are fatal, they kill sonde as they would any process. */
void signals_set_fatal(bool fatal);
