/* What a command's -o names: a file that appears only once it is whole, or - for standard output.
 */
#pragma once

#include "perfdata/destination.h"
#include "views/output.h"

typedef struct {
    Destination destination;
    Output output; /* Leads to the destination. */
} OutputFile;

/* It must be cleared even after a failure. `path` must outlive it. */
bool output_file_open(OutputFile *file, const char *path, GError **error);

/* `mode` is as for `destination_replace`. */
bool output_file_finish(OutputFile *file, mode_t mode, GError **error);

/* Unless it was finished, an earlier file of that name stays as it was. */
void output_file_clear(OutputFile *file);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OutputFile, output_file_clear)
