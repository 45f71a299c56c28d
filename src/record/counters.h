/* Counting events, open on all that a scope covers.
 *
 * An event that the kernel refuses does not fail the others: the table says what became of it. */
#pragma once

#include "events/counts.h"
#include "record/scope.h"

typedef struct Counters Counters;

/* The table gives the events. It, the scope and the diagnostics must outlive the counters. */
Counters *counters_new(CountTable *table, const Scope *scope, Diagnostics *diagnostics);
void counters_free(Counters *counters);

/* Opens them for one run. If `enabled`, they count from now, or from a held command's exec. */
bool counters_open(Counters *counters, bool enabled, GError **error);

/* Closes them, in a way that makes the next opening quick. */
void counters_close(Counters *counters);

/* `name` limits it to that event and its group; NULL for all. False if there is no such event. */
bool counters_enable(Counters *counters, bool enabled, const char *name);
bool counters_any_enabled(const Counters *counters);

/* Adds to the table what has been counted since the last call. */
void counters_read(Counters *counters);

/* Whether the kernel forbids this user the event, so that it has no count at all. */
bool counters_forbidden(const Counters *counters, guint event, const char **reason);
