/* A recorder that keeps the recent past and writes no file. It runs on threads of its own, so that
 * nothing the caller does holds up the rings. */
#pragma once

#include "record/recent.h"
#include "record/recorder.h"

typedef struct Watch Watch;

typedef enum {
    WATCH_RUNNING,
    WATCH_ENDED,       /* The target has gone, or the time is up. */
    WATCH_INTERRUPTED, /* The same, and a signal has asked sonde to stop. */
} WatchState;

/* As `recorder_start`. */
Watch *watch_start(const RecorderOptions *options, int64_t half_life_us, Diagnostics *diagnostics,
                   GError **error);
void watch_free(Watch *watch);

/* While it is running, waits up to this long for that to change. */
WatchState watch_wait(Watch *watch, int64_t timeout_us);

/* Ends the sampling, and leaves a command running. Do not hold the lock of the recent past. */
void watch_stop(Watch *watch);

Recent *watch_recent(Watch *watch);
const Header *watch_header(const Watch *watch);

/* Only once it has stopped. */
Scope *watch_scope(Watch *watch);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Watch, watch_free)
