/* A thread's samples in the Firefox Profiler's format, with the stacks, frames, functions and
 * resources that they use, which each thread numbers for itself. */
#pragma once

#include "views/export/firefox_columns.h"

typedef struct SamplePrinter SamplePrinter;

/* Times count from `origin`. */
SamplePrinter *sample_printer_new(const Journal *journal, uint64_t origin, FirefoxStrings *strings,
                                  Output *output);
void sample_printer_free(SamplePrinter *printer);

/* As members of the thread's object. Without a track, the tables are empty. */
void sample_printer_print(SamplePrinter *printer, const Track *track);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SamplePrinter, sample_printer_free)
