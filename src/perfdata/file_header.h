/* The parts of a perf.data file that are not records: its header, attributes and features. */
#pragma once

#include "base/diagnostics.h"
#include "perfdata/header.h"

/* A file's first bytes, which tell its format. Those beyond `size` are zero. */
typedef struct {
    uint8_t bytes[PERFDATA_PIPE_HEADER_SIZE];
    size_t size;
} FileStart;

FileStart file_header_start(int fd);

/* Reads them from the descriptor, and leaves it at the first record. `file_size` is 0 if the
 * descriptor cannot seek. */
bool file_header_read(int fd, const FileStart *first, uint64_t file_size, const char *name,
                      Header *header, Diagnostics *diagnostics, GError **error);
