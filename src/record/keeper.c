#include "record/keeper.h"

#include "record/programs.h"
#include "record/prompt.h"
#include "stream/host.h"

enum {
    /* In an MMAP2 record: the header, two ids, the range and offset, the device and the inode. */
    GENERATION_OFFSET = 8 + 2 * 4 + 3 * 8 + 2 * 4 + 8,
};

typedef struct {
    GByteArray *records;
    uint64_t complete; /* With it, all records up to this time have come. */
} Round;

struct Keeper {
    const Header *live;
    Holds *holds;
    Programs *programs;
    uint64_t last_sent;
    atomic_size_t *backlog;
    GThread *thread;
    GAsyncQueue *rounds; /* Of Round; the keeper itself marks the end. */
    Rounds *memory;
    GAsyncQueue *passed;
};

/* The clocks are read in the order that can only make it late. */
static int64_t wall_time(const Record *record)
{
    if (!record->time)
        return 0;
    uint64_t age = host_clock(record->event->attr.clockid) - record->time;
    return (int64_t)(host_clock(CLOCK_REALTIME) - age);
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

static void find_programs(Keeper *keeper, const Round *round)
{
    GByteArray *records = round->records;
    size_t size = records->len;
    for (size_t at = 0; at < size; at += record_peek_size(records->data + at, false)) {
        Record record;
        if (record_peek_type(records->data + at, false) != PERF_RECORD_SAMPLE &&
            record_decode(keeper->live, records->data + at, &record))
            programs_observe(keeper->programs, &record);
    }
    programs_settle(keeper->programs, round->complete, records);
    *keeper->backlog += records->len - size;
}

static void *run(void *data)
{
    Keeper *keeper = data;
    prompt_this_thread();
    for (void *item; (item = g_async_queue_pop(keeper->rounds)) != keeper;) {
        g_autofree Round *round = item;
        find_programs(keeper, round);
        GByteArray *records = round->records;
        for (size_t at = 0; at < records->len; at += record_peek_size(records->data + at, false)) {
            if (record_peek_type(records->data + at, false) == PERF_RECORD_MMAP2)
                keep_mapped_file(keeper, records->data + at);
        }
        g_async_queue_push(keeper->passed, rounds_seal(keeper->memory, records));
    }
    return NULL;
}

Keeper *keeper_new(const Header *live, Holds *holds, bool command_lines, Rounds *memory,
                   GAsyncQueue *passed, atomic_size_t *backlog)
{
    Keeper *keeper = g_new(Keeper, 1);
    *keeper = (Keeper){
        .live = live,
        .holds = holds,
        .programs = programs_new(header_event(live, 0)->attr.clockid, command_lines),
        .backlog = backlog,
        .rounds = g_async_queue_new(),
        .memory = memory,
        .passed = passed,
    };
    keeper->thread = g_thread_new("sonde-keeper", run, keeper);
    return keeper;
}

void keeper_send(Keeper *keeper, GByteArray *round)
{
    Round sent = {round, keeper->last_sent};
    keeper->last_sent = host_clock(header_event(keeper->live, 0)->attr.clockid);
    *keeper->backlog += round->len;
    g_async_queue_push(keeper->rounds, g_memdup2(&sent, sizeof sent));
}

void keeper_finish(Keeper *keeper)
{
    g_async_queue_push(keeper->rounds, keeper);
    g_thread_join(keeper->thread);
    g_async_queue_unref(keeper->rounds);
    programs_free(keeper->programs);
    g_free(keeper);
}
