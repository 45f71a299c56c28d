/* Names for events and fields, which the kernel wants short and made of letters, digits and '_'.
 * Free each with g_free. */
#pragma once

#include "probe/binary.h"

/* "probe" in the kernel; in a program, "probe_" and its file's name up to the first other sign. */
char *names_group(const Binary *binary);

/* As in "Tower_climb_int" for "Tower::climb<int>". */
char *names_make_legal(const char *text);

/* `stem` and `suffix`, with _1, _2 and so on if `taken` has that already. A stem that is too long
 * loses its start, which says least. `taken` is from `names_taken_new`, and gains the name. */
char *names_claim(GHashTable *taken, const char *stem, const char *suffix);
GHashTable *names_taken_new(void);
