#include "api/records.h"

struct Records {
    FrameTable *frames;
    GPtrArray *named; /* By FrameId: a SondeFrame for each of its sites, or NULL. */
    Arena lasting;    /* Of those. */
    GPtrArray *queue; /* Of SondeRecord. */
    guint taken;
    Arena passing; /* Of the queue. */
};

SondeFrame records_describe_frame(FrameTable *frames, FrameId id, uint32_t site_index)
{
    Frame frame = frame_table_frame(frames, id);
    Site site = frame_table_sites(frames, id).sites[site_index];
    const Function *function = frame_table_function(frames, site.function);
    bool is_kernel = frame.kind == FRAME_KERNEL || frame.kind == FRAME_GUEST_KERNEL;
    bool is_truncated = frame.kind == FRAME_TRUNCATED;
    bool has_lines = frame_table_naming(frames).lines;
    return (SondeFrame){
        .size = sizeof(SondeFrame),
        .function = function->name,
        .object = frame.object ? object_key(frame.object)->path : NULL,
        .file = has_lines ? site.file : NULL,
        .offset = is_truncated ? 0 : frame.offset,
        .line = has_lines ? site.line : 0,
        .flags = (is_kernel ? SONDE_FRAME_KERNEL : 0) |
                 (function->inlined ? SONDE_FRAME_INLINED : 0) |
                 (is_truncated ? SONDE_FRAME_TRUNCATED : 0),
    };
}

Records *records_new(FrameTable *frames)
{
    Records *records = g_new(Records, 1);
    *records = (Records){.frames = frames, .named = g_ptr_array_new(), .queue = g_ptr_array_new()};
    return records;
}

void records_free(Records *records)
{
    g_ptr_array_unref(records->named);
    g_ptr_array_unref(records->queue);
    arena_clear(&records->lasting);
    arena_clear(&records->passing);
    g_free(records);
}

static const SondeFrame *name_frame(Records *records, FrameId id, uint32_t site_count)
{
    if (id >= records->named->len)
        g_ptr_array_set_size(records->named, (gint)id + 1);
    if (!records->named->pdata[id]) {
        SondeFrame *named = arena_new(&records->lasting, SondeFrame, site_count);
        for (uint32_t i = 0; i < site_count; i++)
            named[i] = records_describe_frame(records->frames, id, i);
        records->named->pdata[id] = named;
    }
    return records->named->pdata[id];
}

/* A copy in the queue's memory of a public struct, given all its fields but the size. */
#define KEEP(records, Type, ...)                                                                   \
    arena_copy(&(records)->passing, &(Type){sizeof(Type), __VA_ARGS__}, sizeof(Type))

static SondeRecord *add(Records *records, const Record *record, SondeRecordType type)
{
    SondeRecord *added = KEEP(records, SondeRecord, type, record->type, record->time, record->pid,
                              record->tid, record->cpu);
    g_ptr_array_add(records->queue, added);
    return added;
}

bool records_add_sample(void *data, const Hit *hit, const FrameId *frames, uint32_t depth,
                        GError **error)
{
    Records *records = data;
    size_t count = 0;
    for (uint32_t i = 0; i < depth; i++)
        count += frame_table_sites(records->frames, frames[i]).count;
    const SondeFrame **stack = arena_alloc(&records->passing, count * sizeof(void *));
    const SondeFrame **next = stack;
    for (uint32_t i = 0; i < depth; i++) {
        uint32_t site_count = frame_table_sites(records->frames, frames[i]).count;
        const SondeFrame *named = name_frame(records, frames[i], site_count);
        for (uint32_t j = 0; j < site_count; j++)
            *next++ = &named[j];
    }
    const Record *record = hit->record;
    add(records, record, SONDE_RECORD_SAMPLE)->sample =
        KEEP(records, SondeSample, record->event->common_name,
             arena_string(&records->passing, hit->comm), record->sample.period, stack, count);
    return true;
}

void records_add_other(void *data, const Record *record)
{
    Records *records = data;
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        add(records, record, SONDE_RECORD_MAP)->map =
            KEEP(records, SondeMap, arena_string(&records->passing, record->map.path),
                 record->map.start, record->map.size, record->map.offset);
        break;
    case PERF_RECORD_COMM:
        add(records, record, SONDE_RECORD_COMM)->comm =
            KEEP(records, SondeComm, arena_string(&records->passing, record->comm),
                 record->misc & PERF_RECORD_MISC_COMM_EXEC);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        add(records, record,
            record->type == PERF_RECORD_FORK ? SONDE_RECORD_FORK : SONDE_RECORD_EXIT)
            ->task = KEEP(records, SondeTask, record->task.parent_pid, record->task.parent_tid);
        break;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        add(records, record, SONDE_RECORD_LOST)->lost = KEEP(records, SondeLost, record->lost);
        break;
    default:
        if (record->event)
            add(records, record, SONDE_RECORD_OTHER);
    }
}

const SondeRecord *records_take(Records *records)
{
    if (records->taken < records->queue->len)
        return records->queue->pdata[records->taken++];
    records->taken = 0;
    g_ptr_array_set_size(records->queue, 0);
    arena_clear(&records->passing);
    return NULL;
}
