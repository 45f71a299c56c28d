/* The recorder's second thread. It orders, unwinds, names and writes what the rings gave, so that
 * draining them never waits on an ELF file or a disk. */
#pragma once

#include "perfdata/writer.h"
#include "record/follow.h"
#include "record/instrument.h"
#include "record/jit_runtimes.h"
#include "record/recent.h"

typedef struct Scribe Scribe;

typedef struct {
    ObjectStoreOptions store;
    JitRuntimes *runtimes; /* May be NULL. */
    Follow *follow;        /* Taken over; may be NULL. */
    bool command_lines;
    Recent *recent;               /* If set, it takes the samples, and there is no writer. */
    const GPtrArray *instruments; /* Of Instrument. */
} ScribeOptions;

/* `live` describes the records as the kernel makes them, and `stored` as the writer holds them. The
 * scribe has the writer and `stored` to itself until it has finished. */
Scribe *scribe_new(const Header *live, Header *stored, Writer *writer,
                   const ScribeOptions *options);
void scribe_free(Scribe *scribe);

/* An empty array for `scribe_send`, most often with room from an earlier round. */
GByteArray *scribe_begin_round(Scribe *scribe);

/* Takes over one round of records. Send one several times a second, if only an empty one. */
void scribe_send(Scribe *scribe, GByteArray *round);

/* The bytes that have been sent and not yet worked through. */
size_t scribe_backlog(const Scribe *scribe);

/* Whether writing has failed; `scribe_finish` says why. */
bool scribe_has_failed(const Scribe *scribe);

/* Waits until all has been handed to the writer. */
bool scribe_finish(Scribe *scribe, GError **error);
const Tally *scribe_tally(const Scribe *scribe);

/* Of Object, in the order of their first samples. They last as long as the scribe. */
GPtrArray *scribe_objects_hit(Scribe *scribe);
