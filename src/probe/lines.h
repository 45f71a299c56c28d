/* The lines of a function or a file, and which of them can be probed.
 *
 *     range = FUNC[@FILE][:FIRST[-LAST | +COUNT]]  |  FILE[:FIRST[-LAST | +COUNT]]
 *
 * A function's lines count from its declaration, which is 0. */
#pragma once

#include "object/source_text.h"
#include "probe/binary.h"

typedef struct {
    const char *function; /* NULL for a file. */
    const char *path;
    uint32_t origin; /* The line that counts as 0. All others here are the file's own numbers. */
    uint32_t first;
    uint32_t last;
    GHashTable *marked; /* The set of lines that can be probed. */
    SourceText *text;   /* Its `trouble` deserves a warning. */
} LineListing;

/* On failure, the error's code is the offset of the mistake in `text`. */
bool lines_check_range(const char *text, GError **error);

/* Of LineListing, one for each definition or file that matches, and never empty. The strings last
 * as long as `binary`. */
GArray *lines_find(Binary *binary, const char *text, GError **error);
