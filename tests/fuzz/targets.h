/* Each target gives one input to one of sonde's parsers, and then asks the result what sonde would.
 * It returns whether anything in the input was understood. A fault is for a sanitizer to find.
 *
 * A target writes no file, asks no server and opens nothing in the kernel. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef bool FuzzTarget(const uint8_t *bytes, size_t size);

FuzzTarget fuzz_recording, fuzz_jit_dump, fuzz_jit_map;
FuzzTarget fuzz_cfi, fuzz_go_table, fuzz_line_table;
FuzzTarget fuzz_kallsyms, fuzz_events, fuzz_filters, fuzz_probes;

/* Readies the process for the target that SONDE_FUZZ_TARGET names. Exits if there is none. */
FuzzTarget *fuzz_begin(void);

/* Reads all of a string, which may be NULL, so that a sanitizer sees where it points. */
void fuzz_touch(const char *text);
