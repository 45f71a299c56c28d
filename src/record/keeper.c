#include "record/keeper.h"

#include "object/file_identity.h"
#include "perfdata/record.h"

#include <time.h>

enum {
    /* In an MMAP2 record: the header, two ids, the range and offset, the device and the inode. */
    GENERATION_OFFSET = 8 + 2 * 4 + 3 * 8 + 2 * 4 + 8,
};

struct Keeper {
    const Header *live;
    Holds *holds;
    GThread *thread;
    GAsyncQueue *rounds; /* Of GByteArray; the keeper itself marks the end. */
    GAsyncQueue *passed;
};

/* The clocks are read in the order that can only make it late. */
static int64_t wall_time(const Record *record)
{
    struct timespec now;
    struct timespec wall;
    if (!record->time || clock_gettime(record->event->attr.clockid, &now) != 0 ||
        clock_gettime(CLOCK_REALTIME, &wall) != 0)
        return 0;
    return file_time_ns(wall) - (file_time_ns(now) - (int64_t)record->time);
}

static void keep_mapped_file(Keeper *keeper, uint8_t *bytes)
{
    Record record;
    if (!record_decode(keeper->live, bytes, &record))
        return;
    const MapRecord *map = &record.map;
    if (record_mode(&record) != PERF_RECORD_MISC_USER || !map->executable || map->path[0] != '/' ||
        !(map->build_id.size || map->file.inode))
        return;
    g_autofree char *path = g_strndup(map->path, object_path_length(map->path));
    ObjectKey key = {.path = path, .build_id = map->build_id, .file = map->file};
    HoldOrigin origin = {record.pid, map->start, map->start + map->size, wall_time(&record)};
    holds_take(keeper->holds, &key, &origin);
    if (!key.build_id.size)
        memcpy(bytes + GENERATION_OFFSET, &key.file.generation, sizeof key.file.generation);
}

static void *run(void *data)
{
    Keeper *keeper = data;
    for (void *item; (item = g_async_queue_pop(keeper->rounds)) != keeper;) {
        GByteArray *round = item;
        for (size_t at = 0; at < round->len; at += record_peek_size(round->data + at, false)) {
            if (record_peek_type(round->data + at, false) == PERF_RECORD_MMAP2)
                keep_mapped_file(keeper, round->data + at);
        }
        g_async_queue_push(keeper->passed, g_byte_array_free_to_bytes(round));
    }
    return NULL;
}

Keeper *keeper_new(const Header *live, Holds *holds, GAsyncQueue *passed)
{
    Keeper *keeper = g_new(Keeper, 1);
    *keeper = (Keeper){live, holds, .rounds = g_async_queue_new(), .passed = passed};
    keeper->thread = g_thread_new("sonde-keeper", run, keeper);
    return keeper;
}

void keeper_send(Keeper *keeper, GByteArray *round)
{
    g_async_queue_push(keeper->rounds, round);
}

void keeper_finish(Keeper *keeper)
{
    g_async_queue_push(keeper->rounds, keeper);
    g_thread_join(keeper->thread);
    g_async_queue_unref(keeper->rounds);
    g_free(keeper);
}
