/* Saves a snapshot as a recording that stands alone. */
#pragma once

#include "record/recent.h"

/* `run` is the recorder's header. The file is new and private; if `path` is taken, the error's code
 * is EEXIST. Hold the lock of the recent past. */
bool snapshot_save(const Snapshot *snapshot, const Header *run, const char *path, GError **error);
