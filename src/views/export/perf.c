#include "views/export/perf.h"

#include "base/error.h"
#include "perfdata/encode.h"
#include "perfdata/extension.h"
#include "perfdata/writer.h"

#define FIELDS_ADDED                                                                               \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |                \
     PERF_SAMPLE_PERIOD)
#define FIELDS_KEPT                                                                                \
    (PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |                \
     PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_CGROUP)

typedef struct {
    const Journal *journal;
    const Profile *profile;
    Header header;
    Writer *writer;
    GError *failure; /* Of a write that no sample has yet reported. */
    bool *is_kept;   /* By sample. */
    size_t sample_count;
    size_t next_sample;
    uint32_t object_count;
    uint64_t latest;

    /* These are of the recording that is being read. */
    const Header *source;
    uint32_t first_object;
    uint64_t earliest;
    uint64_t shift;

    StackFrame frames[STACK_MAX_DEPTH + 1];
    uint64_t chain[CHAIN_MAX_ENTRIES];
} Copier;

static void add_event(Header *header, const ProfileEvent *source)
{
    struct perf_event_attr attr = *source->attr;
    bool has_callers = (attr.sample_type & PERF_SAMPLE_STACK_USER) ||
                       (attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
    /* perf wraps these samples in raw data, from which they have been taken. */
    if (g_str_equal(source->name, "offcpu-time")) {
        attr.sample_type &= ~(uint64_t)PERF_SAMPLE_RAW;
        has_callers = true;
    }
    attr.sample_type =
        (attr.sample_type & FIELDS_KEPT) | FIELDS_ADDED | (has_callers ? PERF_SAMPLE_CALLCHAIN : 0);
    attr.sample_id_all = attr.mmap2 = true;
    attr.exclude_callchain_user &= !has_callers;
    attr.read_format = attr.branch_sample_type = attr.sample_regs_user = attr.sample_regs_intr = 0;
    attr.sample_stack_user = attr.aux_sample_size = attr.write_backward = attr.__reserved_1 = 0;
    attr.sample_max_stack =
        attr.sample_type & PERF_SAMPLE_CALLCHAIN ? MAX_STACK_OF_SONDES_CHAINS : 0;
    Event *event = header_add_event(header, &attr);
    header_name_event(header, event, source->name);
    header_add_event_id(header, event, event->index + 1);
}

static void describe_machine(Header *header, const Header *source)
{
    header->hostname = source->hostname;
    header->os_release = source->os_release;
    header->version = source->version;
    header->arch = source->arch;
    header->cpu_description = source->cpu_description;
    header->cpu_id = source->cpu_id;
    header->cpus_online = source->cpus_online;
    header->cpus_available = source->cpus_available;
    header->total_memory_kb = source->total_memory_kb;
    header->clock = source->clock;
    g_ptr_array_extend(header->command_line, source->command_line, NULL, NULL);
}

static void make_header(Header *header, const Journal *journal)
{
    const Profile *profile = journal->catalog->profile;
    const Header *first = recording_header(profile_recording(profile));
    header_init(header);
    describe_machine(header, first);
    header->run = first->run;
    /* A reader would take the samples that are left out for CPU time that was missed. */
    if (journal->processes || profile->recordings->len > 1)
        header->run.user_ns = header->run.system_ns = 0;
    for (EventId id = 0; id < profile->events->len; id++)
        add_event(header, profile_event(profile, id));
    for (guint i = 0; i < profile->recordings->len; i++) {
        const Header *source = recording_header(profile->recordings->pdata[i]);
        /* Another recorder's maps are told by the table of build ids, and sonde's are not. */
        if (!source->run.version)
            header->run = (RunNotes){0};
        g_array_append_vals(header->build_ids, source->build_ids->data, source->build_ids->len);
        g_ptr_array_extend(header->labels, source->labels, NULL, NULL);
        if (source->tracing_data && !header->tracing_data)
            header_set_tracing_data(header, g_bytes_ref(source->tracing_data));
    }
}

static uint64_t move_time(Copier *copier, uint64_t time)
{
    if (time >= FIRST_MADE_UP_TIME)
        return time;
    int64_t moved = (int64_t)(time + copier->shift);
    time = copier->earliest ? (uint64_t)MAX(moved, (int64_t)copier->earliest) : time;
    copier->latest = MAX(copier->latest, time);
    return time;
}

/* sonde's own records let it name the copy as it names the original. */
static void copy_extension(Copier *copier, const Record *record, GByteArray *out)
{
    Extension extension = extension_open(record->payload);
    StoredObject object;
    StoredSymbol symbol;
    switch (extension.kind) {
    case EXTENSION_NONE:
    case EXTENSION_RUN_START:
    case EXTENSION_RUN_END:
    case EXTENSION_FEATURE:
    case EXTENSION_LABEL:
        break;
    case EXTENSION_OBJECT:
        if (extension_decode_object(extension.payload, &object)) {
            object.index += copier->first_object;
            copier->object_count++;
            extension_encode_object(out, &object);
        }
        break;
    case EXTENSION_SYMBOL:
        if (extension_decode_symbol(extension.payload, &symbol)) {
            symbol.object_index += copier->first_object;
            extension_encode_symbol(out, &symbol);
        }
        break;
    default: {
        bool is_timeless = extension.kind == EXTENSION_DETAILS ||
                           extension.kind == EXTENSION_NOTICE || extension.kind == EXTENSION_FIELD;
        if (!copier->source->swap && (is_timeless || !copier->earliest))
            encode_bytes(out, record->bytes, record->size);
    }
    }
}

static void copy_task_change(const Record *record, GByteArray *out)
{
    struct {
        int32_t ids[4];
        uint64_t time;
    } body = {{record->pid, record->task.parent_pid, record->tid, record->task.parent_tid},
              record->time};
    encode_kernel_record(out, record, &body, sizeof body);
}

static void copy_switch(Record *record, GByteArray *out)
{
    uint32_t other[2];
    other[0] = cursor_u32(&record->payload);
    other[1] = cursor_u32(&record->payload);
    encode_kernel_record(out, record, other, record->type == PERF_RECORD_SWITCH ? 0 : sizeof other);
}

static void copy_cgroup(Record *record, GByteArray *out)
{
    uint64_t id = cursor_u64(&record->payload);
    const char *path = cursor_string(&record->payload);
    if (!record->payload.failed)
        encode_cgroup(out, record->event, id, path);
}

static void copy_kernel_record(Record *record, GByteArray *out)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        if (record->map.executable || record->map.protection)
            encode_map(out, record);
        break;
    case PERF_RECORD_COMM:
        encode_comm(out, record);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        copy_task_change(record, out);
        break;
    case PERF_RECORD_KSYMBOL:
        encode_kernel_symbol(out, record);
        break;
    case PERF_RECORD_LOST:
        encode_lost(out, record);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        encode_kernel_record(out, record, &record->lost, sizeof record->lost);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        copy_switch(record, out);
        break;
    case PERF_RECORD_CGROUP:
        copy_cgroup(record, out);
        break;
    default:
        break;
    }
}

static void copy_record(void *data, const Record *source)
{
    Copier *copier = data;
    if (copier->failure || source->type == PERF_RECORD_SAMPLE)
        return;
    if (source->type == RECORD_EVENT_TYPE) {
        copy_extension(copier, source, writer_buffer(copier->writer));
    } else if (source->type < RECORD_FIRST_USER_TYPE) {
        Record record = *source;
        record.event = header_event(&copier->header, 0);
        record.time = move_time(copier, record.time);
        copy_kernel_record(&record, writer_buffer(copier->writer));
    }
    writer_commit(copier->writer, &copier->failure);
}

/* Gives the record the frames that the lens keeps. */
static void take_frames(Copier *copier, const Stack *stack, StackId id, Record *record)
{
    ProfileStack known = profile_stack(copier->profile, id);
    uint32_t count;
    const KeptFrame *kept = journal_keep_frames(copier->journal, id, &count);
    FrameId last = known.frames[kept[count - 1].index];
    bool is_marked = frame_table_frame(copier->profile->frames, last).kind == FRAME_TRUNCATED;
    uint32_t depth = 0;
    for (uint32_t i = 0; i < MAX(count - is_marked, 1); i++)
        copier->frames[depth++] = stack->frames[MIN(kept[i].index, stack->depth - 1)];
    /* A chain's first address is exact, so a caller that is now the leaf lies in its call. */
    copier->frames[0].address -= copier->frames[0].is_return;

    size_t length = chain_from_frames(copier->frames, depth, copier->chain);
    record->sample.chain = (Words){(const uint8_t *)copier->chain, (uint32_t)length};
    record->sample.ip = copier->frames[0].address;
    record->sample.end =
        unwind_end_is_truncated(stack->end) && !is_marked ? UNWIND_END_UNKNOWN : stack->end;
    record->misc = (record->misc & PERF_RECORD_MISC_EXACT_IP) | chain_mode(copier->frames[0].kind);
}

static void note_time(Header *header, uint64_t time)
{
    if (time >= FIRST_MADE_UP_TIME)
        return;
    header->first_sample_time = header->first_sample_time ? header->first_sample_time : time;
    header->last_sample_time = MAX(header->last_sample_time, time);
}

static bool copy_sample(void *data, const Hit *hit, const FrameId *frames, uint32_t depth,
                        GError **error)
{
    Copier *copier = data;
    size_t number = copier->next_sample++;
    /* A recording that is still under way has grown. */
    if (number < copier->sample_count && copier->is_kept[number] && !copier->failure) {
        const SampleChunk *chunk = copier->profile->chunks->pdata[number / SAMPLE_CHUNK_SIZE];
        uint32_t row = number % SAMPLE_CHUNK_SIZE;
        Record record = *hit->record;
        record.event = header_event(&copier->header, chunk->event[row]);
        record.time = move_time(copier, record.time);
        note_time(&copier->header, record.time);
        take_frames(copier, hit->stack, chunk->stack[row], &record);
        encode_plain_sample(writer_buffer(copier->writer), &record);
        writer_commit(copier->writer, &copier->failure);
    }
    if (!copier->failure)
        return true;
    g_propagate_error(error, g_steal_pointer(&copier->failure));
    return false;
}

/* Each recording after the first begins where the one before it ended. */
static bool copy_recording(Copier *copier, const Recording *original, bool is_first, GError **error)
{
    uint64_t first_time = UINT64_MAX;
    size_t end = copier->next_sample;
    for (uint32_t i = 0; i < recording_header(original)->events->len; i++) {
        EventTally tally = tally_event(recording_tally(original), i);
        first_time = tally.samples ? MIN(first_time, tally.first_time) : first_time;
        end += tally.samples;
    }
    copier->earliest = is_first ? 0 : copier->latest + 1;
    copier->shift = copier->earliest + 1 - first_time;
    copier->first_object = copier->object_count;

    g_autoptr(Recording) recording = recording_open(recording_options(original), error);
    if (!recording)
        return false;
    copier->source = recording_header(recording);
    recording_set_observer(recording, copy_record);
    if (!recording_replay(recording, copy_sample, copier, error))
        return false;
    if (copier->failure) {
        g_propagate_error(error, g_steal_pointer(&copier->failure));
        return false;
    }
    return copier->next_sample == end ||
           error_set(error, "%s changed while it was read; export it once its recorder has ended",
                     recording_options(original)->path);
}

bool perf_write(const Journal *journal, const Destination *destination, GError **error)
{
    const Profile *profile = journal->catalog->profile;
    if (profile->events->len == 0)
        return error_set(error, "the recording has no events, and perf reads no file without one");
    if (profile_is_of_branches(profile))
        return error_set(error, "--format perf copies samples, and not branches; test those in "
                                "report, or choose another format");
    size_t count = (size_t)profile->chunks->len * SAMPLE_CHUNK_SIZE;
    g_autofree bool *is_kept = g_new0(bool, count + 1);
    for (uint32_t i = 0; i < journal->tracks->len; i++) {
        const GArray *rows = journal_track(journal, i)->rows;
        for (uint32_t row = 0; row < rows->len; row++)
            is_kept[g_array_index(rows, uint32_t, row)] = true;
    }
    g_autofree Copier *copier = g_new0(Copier, 1);
    copier->journal = journal;
    copier->profile = profile;
    copier->is_kept = is_kept;
    copier->sample_count = count;
    make_header(&copier->header, journal);
    copier->writer = writer_new(destination, &copier->header, error);
    bool written = copier->writer != NULL;
    for (guint i = 0; written && i < profile->recordings->len; i++)
        written = copy_recording(copier, profile->recordings->pdata[i], i == 0, error);
    written = written && writer_finish(copier->writer, error);
    g_clear_pointer(&copier->writer, writer_free);
    g_clear_error(&copier->failure);
    header_clear(&copier->header);
    return written;
}
