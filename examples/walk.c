/* Prints each record of a recording, and each sample's stack:
 *
 *     cc walk.c $(pkg-config --cflags --libs sonde) -o walk
 *     ./walk perf.data
 */
#include <sonde/sonde.h>

#include <inttypes.h>
#include <stdio.h>

static void print_record(const SondeRecord *record)
{
    switch (record->type) {
    case SONDE_RECORD_SAMPLE:
        printf("%d sample %s", record->tid, record->sample->comm);
        for (size_t i = 0; i < record->sample->frame_count; i++)
            printf("%s%s", i ? " < " : ": ", record->sample->frames[i]->function);
        printf("\n");
        break;
    case SONDE_RECORD_MAP:
        printf("%d map %#" PRIx64 " %s\n", record->tid, record->map->start, record->map->path);
        break;
    case SONDE_RECORD_COMM:
        printf("%d name %s\n", record->tid, record->comm->name);
        break;
    case SONDE_RECORD_FORK:
        printf("%d fork from %d\n", record->tid, record->task->parent_tid);
        break;
    case SONDE_RECORD_EXIT:
        printf("%d exit\n", record->tid);
        break;
    case SONDE_RECORD_LOST:
        printf("%d lost %" PRIu64 "\n", record->tid, record->lost->count);
        break;
    default:
        break;
    }
}

int main(int argc, char **argv)
{
    SondeError *error = NULL;
    SondeStream *stream = sonde_stream_open(argc > 1 ? argv[1] : "perf.data", NULL, &error);
    const SondeRecord *record;
    while (stream && sonde_stream_next(stream, -1, &record, &error) == SONDE_NEXT_RECORD)
        print_record(record);
    for (size_t i = 0; stream && sonde_stream_notice(stream, i); i++)
        fprintf(stderr, "%s\n", sonde_stream_notice(stream, i));
    sonde_stream_free(stream);
    if (!error)
        return 0;
    fprintf(stderr, "%s\n", sonde_error_message(error));
    sonde_error_free(error);
    return 1;
}
