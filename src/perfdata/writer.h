/* Writes perf.data, as a file or as a pipe. Records are given in time order.
 *
 * Whatever has been flushed can be read back even if the writer never finishes: the stream begins
 * with a copy of the feature sections, and each flush is a compressed frame of its own. */
#pragma once

#include "perfdata/destination.h"
#include "perfdata/header.h"

typedef struct Writer Writer;

/* Writes the beginning. The header, with its events, and the destination must outlive the writer.
 * Without a target in its notes of the run, the file reads as another recorder's. */
Writer *writer_new(const Destination *destination, Header *header, GError **error);
void writer_free(Writer *writer);

/* Append whole records to this, then call `writer_commit`, which flushes when there is enough. */
GByteArray *writer_buffer(Writer *writer);
bool writer_commit(Writer *writer, GError **error);
bool writer_flush(Writer *writer, GError **error);

/* Writes the run's closing notes and the feature sections, from the header as it now is. */
bool writer_finish(Writer *writer, GError **error);

uint64_t writer_size(const Writer *writer);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Writer, writer_free)
