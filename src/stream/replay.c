#include "stream/replay.h"

#include "stream/sysprof/source.h"

#include <inttypes.h>

enum {
    RECORDS_BETWEEN_UPDATES = 256,
    /* A directory's records come all but sorted, and its files' own rounds say nothing of the
     * others. */
    RECORDS_IN_DIRECTORY_ROUND = 1024,
};

Reader *replay_open(const char *path, bool force, Header *header, Diagnostics *diagnostics,
                    GError **error)
{
    return reader_open_either(path, force, &sysprof_format, header, diagnostics, error);
}

static bool finish(Replay *replay, GError **error)
{
    replay->has_ended = true;
    if (!merger_finish(replay->merger, error))
        return false;
    if (merger_damaged(replay->merger))
        diagnostics_add(replay->diagnostics,
                        "%" PRIu64 " damaged records were passed over; copy the file again",
                        merger_damaged(replay->merger));
    return true;
}

bool replay_step(Replay *replay, GError **error)
{
    const Header *header = replay->header;
    Reader *reader = replay->reader;
    GError *failure = NULL;
    RawRecord record;
    while (reader_next(reader, &record, &failure)) {
        uint64_t count = replay->count++;
        bool ends_round = header->directory ? count % RECORDS_IN_DIRECTORY_ROUND == 0
                                            : record_peek_type(record.bytes, header->swap) ==
                                                  RECORD_FINISHED_ROUND;
        if (!merger_add(replay->merger, record, error) ||
            (ends_round && !merger_end_round(replay->merger, error)))
            return false;
        if (ends_round || count % RECORDS_BETWEEN_UPDATES == 0) {
            progress_update(replay->progress, "Reading", reader_position(reader),
                            reader_size(reader));
            return true;
        }
    }
    if (failure) {
        g_propagate_error(error, failure);
        return false;
    }
    return finish(replay, error);
}

bool replay_file(Reader *reader, const Header *header, RecordHandler *handler, void *data,
                 Progress *progress, Diagnostics *diagnostics, GError **error)
{
    g_autoptr(Merger) merger = merger_new(header, handler, data);
    Replay replay = {reader, header, merger, progress, diagnostics};
    while (!replay.has_ended) {
        if (!replay_step(&replay, error))
            return false;
    }
    return true;
}
