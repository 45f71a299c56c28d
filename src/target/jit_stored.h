/* Generated functions as a recording holds them. */
#pragma once

#include "target/jit.h"

/* Appends a record for each function of a loaded image that may have been hit. */
void jit_stored_encode(JitImage *image, GByteArray *out);

/* Takes in a record of type 65, if it is one of those. */
void jit_stored_take(Jit *jit, const Record *record);

/* Takes in all that the recording at `path` has. False if it was not finished. */
bool jit_stored_read_ahead(Jit *jit, const char *path);
