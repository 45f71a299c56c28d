/* From one event's syntax to what it means on this machine. */
#pragma once

#include "events/grammar.h"
#include "events/spec.h"

/* Appends one EventSpec, each on its own, or one for each match of a glob. After a failure the
 * list may end with an unfinished one. */
bool resolve_event(GPtrArray *specs, const EventSyntax *syntax, GError **error);
