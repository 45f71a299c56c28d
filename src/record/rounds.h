/* The memory of rounds, which the draining thread fills and the scribe lets go of. It is used again
 * and again, since fresh memory costs a page fault for every stack copy or two. */
#pragma once

#include <glib.h>

typedef struct Rounds Rounds;

Rounds *rounds_new(void);
/* After all that was sealed has been released. */
void rounds_free(Rounds *rounds);

/* An empty array. Any thread may call this and the next. */
GByteArray *rounds_begin(Rounds *rounds);
/* Takes over `records`, whose memory comes back when the result is released. */
GBytes *rounds_seal(Rounds *rounds, GByteArray *records);
