/* Puts counters on running threads so that each is counted exactly once.
 *
 * A thread that starts meanwhile may have inherited all, some or none of its creator's counters,
 * and nothing tells which. But closing a counter takes its inherited copies away too. So the
 * threads that have run are done again, until a pass sees no thread come or go. */
#pragma once

#include "record/scope.h"

typedef struct {
    ScopeVisitor *open;
    /* Closes all that is open on the threads whose ids are the keys. */
    void (*close)(void *data, GHashTable *tids);
    void *data;
    Diagnostics *diagnostics;
} Attacher;

/* For a scope of CPUs, it takes all the system's threads. */
bool attach_to_threads(const Scope *scope, const Attacher *attacher, GError **error);
