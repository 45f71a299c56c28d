/* The calling process or thread as a scope, without the charge of signals that a command takes. */
#pragma once

#include "events/spec.h"
#include "record/scope.h"

typedef struct {
    GArray *ids; /* The one that the options name. */
    ScopeOptions options;
    Scope scope;
    GPtrArray *specs; /* NULL if no events were named. */
} Self;

/* `events` may be NULL. Clear it whether or not this succeeds, and do not move it. */
bool self_init(Self *self, bool this_thread, const char *events, GError **error);
void self_clear(Self *self);
