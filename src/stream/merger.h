/* Puts records into time order and decodes them.
 *
 * Each ring is nearly sorted, so the input falls into sorted runs, which are merged. A round is one
 * pass over all the rings: once it ends, nothing can come that is older than the round before it.
 */
#pragma once

#include "perfdata/splitter.h"

/* Returning false, with `error` set, stops the stream. */
typedef bool RecordHandler(void *data, const Record *record, GError **error);

typedef struct Merger Merger;

Merger *merger_new(const Header *header, RecordHandler *handler, void *data);
void merger_free(Merger *merger);

/* A record without a time is handled at once. */
bool merger_add(Merger *merger, RawRecord record, GError **error);
bool merger_end_round(Merger *merger, GError **error);

/* Adds whole records in the host's byte order, and ends the round. */
bool merger_add_round(Merger *merger, GBytes *round, GError **error);

/* Handles all that is still waiting. */
bool merger_finish(Merger *merger, GError **error);

/* How many records could not be decoded, and were dropped. */
uint64_t merger_damaged(const Merger *merger);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Merger, merger_free)
