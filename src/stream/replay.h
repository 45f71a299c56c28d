/* A file as a source of records in time order. */
#pragma once

#include "base/progress.h"
#include "perfdata/reader.h"
#include "stream/merger.h"

/* As `reader_open`, for every format that sonde reads. */
Reader *replay_open(const char *path, bool force, Header *header, Diagnostics *diagnostics,
                    GError **error);

/* The caller sets the first five, and owns them. */
typedef struct {
    Reader *reader;
    const Header *header;
    Merger *merger;
    Progress *progress;
    Diagnostics *diagnostics;
    uint64_t count;
    bool has_ended;
} Replay;

/* Gives the merger the next few records. Take no step after a failure or the end. */
bool replay_step(Replay *replay, GError **error);

/* Hands every record to `handler`. Records that cannot be decoded get one notice. */
bool replay_file(Reader *reader, const Header *header, RecordHandler *handler, void *data,
                 Progress *progress, Diagnostics *diagnostics, GError **error);
