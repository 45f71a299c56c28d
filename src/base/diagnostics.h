/* What the user must be told beside an answer: each notice is one line with its cause and cure.
 * Any thread may add one. Notices may quote names from a recording, so views escape them. */
#pragma once

#include <glib.h>

typedef struct Diagnostics Diagnostics;

Diagnostics *diagnostics_new(void);
void diagnostics_free(Diagnostics *diagnostics);

/* A repeat of an earlier notice is dropped. `diagnostics` may be NULL. */
void diagnostics_add(Diagnostics *diagnostics, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same, for a notice that whoever reads the recording later must be given too. */
void diagnostics_add_lasting(Diagnostics *diagnostics, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Once it holds this many, further notices are dropped. */
void diagnostics_limit(Diagnostics *diagnostics, guint most);

/* Hands out each notice once, oldest first, then NULL. The text lasts as long as the list. */
const char *diagnostics_next(Diagnostics *diagnostics);

/* The same for the lasting ones, whether or not `diagnostics_next` has given them. */
const char *diagnostics_next_lasting(Diagnostics *diagnostics);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diagnostics, diagnostics_free)
