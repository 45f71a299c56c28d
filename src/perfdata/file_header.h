/* The parts of a perf.data file that are not records: its header, attributes and features. */
#pragma once

#include "base/diagnostics.h"
#include "perfdata/header.h"

/* Reads them from the descriptor, and leaves it at the first record. `file_size` is 0 if the
 * descriptor cannot seek. */
bool file_header_read(int fd, uint64_t file_size, const char *name, Header *header,
                      Diagnostics *diagnostics, GError **error);
