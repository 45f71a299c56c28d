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

bool replay_file(Reader *reader, const Header *header, RecordHandler *handler, void *data,
                 Progress *progress, Diagnostics *diagnostics, GError **error)
{
    g_autoptr(Merger) merger = merger_new(header, handler, data);
    GError *failure = NULL;
    RawRecord record;
    for (uint64_t count = 0; reader_next(reader, &record, &failure); count++) {
        bool ends_round = header->directory ? count % RECORDS_IN_DIRECTORY_ROUND == 0
                                            : record_peek_type(record.bytes, header->swap) ==
                                                  RECORD_FINISHED_ROUND;
        if (!merger_add(merger, record, error) || (ends_round && !merger_end_round(merger, error)))
            return false;
        if (ends_round || count % RECORDS_BETWEEN_UPDATES == 0)
            progress_update(progress, "Reading", reader_position(reader), reader_size(reader));
    }
    if (failure) {
        g_propagate_error(error, failure);
        return false;
    }
    if (!merger_finish(merger, error))
        return false;
    if (merger_damaged(merger))
        diagnostics_add(diagnostics,
                        "%" PRIu64 " damaged records were passed over; copy the file again",
                        merger_damaged(merger));
    return true;
}
