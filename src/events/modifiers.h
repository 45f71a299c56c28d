/* What the user adds to an event of any kind: modifier letters, and terms such as period=N. */
#pragma once

#include "base/nearest.h"
#include "events/grammar.h"
#include "events/spec.h"

/* Whether the text is modifiers and nothing else. */
bool modifiers_are_valid(const char *text);

/* Adds to those that the event has already, as a group's do. */
bool modifiers_apply(EventSpec *spec, const char *text, GError **error);

/* Whether every event takes a term of this name, and not just those of some PMU. */
bool terms_is_common(const char *name);

/* Offers the names of those that sonde supports. */
void terms_offer_names(Nearest *nearest);

/* Applies any term as a common one. The event must have its encodings. */
bool terms_apply(EventSpec *spec, const Term *term, GError **error);
