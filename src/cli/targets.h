/* What `record`, `stat` and `top` share: the options that choose events and targets, and how they
 * end. */
#pragma once

#include "cli/command.h"
#include "events/spec.h"
#include "record/scope.h"

typedef struct {
    GPtrArray *specs;  /* Of EventSpec; NULL until an -e. */
    guint latest_from; /* Where those of the last -e begin. */
} EventSettings;

extern const Option event_options[];  /* Fill an EventSettings. */
extern const Option target_options[]; /* Fill a ScopeOptions. */

/* Takes the command from the operands. Fails if there is then nothing to measure. */
bool targets_settle(ScopeOptions *options, const Invocation *invocation, GError **error);

void targets_clear(ScopeOptions *options, EventSettings *events);

/* The status to exit with after a failure to start. */
int targets_failure_status(const GError *error);

/* Returns the command's status. If the user interrupted it, sonde dies of the same signal. */
int targets_conclude(Outcome outcome);
