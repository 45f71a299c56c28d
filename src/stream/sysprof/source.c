#include "stream/sysprof/source.h"

#include "perfdata/encode.h"
#include "perfdata/synthetic.h"
#include "perfdata/tracks.h"
#include "stream/sysprof/counters.h"
#include "stream/sysprof/heap.h"
#include "stream/sysprof/names.h"
#include "stream/sysprof/tasks.h"

#include <inttypes.h>

enum {
    BLOCK_SIZE = 256 * 1024,
    LONGEST_CHAIN = 8000,
};

TABLE_DEFINE(Collectors, collectors, int32_t, MapRecord, hash_u64, TABLE_SAME)

typedef struct {
    Capture capture;
    CaptureTasks *tasks;
    CaptureFiles *files;
    CaptureNames *names;
    CaptureCounters counters;
    Collectors collectors; /* By process: where Sysprof's own malloc and the like are mapped. */
    const Event *event;
    const Event *heap_events[SYNTHETIC_COUNT];

    GByteArray *out; /* The records that follow those of `block`. */
    GBytes *block;
    size_t block_taken;
    guint frames_taken;

    uint64_t chain[LONGEST_CHAIN];
    uint32_t chain_length; /* At least 2, and it begins with a marker. */
} Source;

static Record record_for(const Source *source, const CaptureFrame *frame)
{
    return (Record){.misc = PERF_RECORD_MISC_USER,
                    .event = source->event,
                    .time = frame->time,
                    .pid = frame->pid,
                    .tid = frame->pid,
                    .cpu = frame->cpu};
}

static uint64_t take_user_entry(Source *source, const CaptureFrame *frame, uint64_t entry)
{
    uint64_t generated = capture_names_jit_address(source->names, entry);
    if (generated && capture_tasks_claim_program(source->tasks, frame->pid)) {
        Record record = record_for(source, frame);
        record.map = capture_names_jit_map(source->names);
        encode_map(source->out, &record);
    }
    return generated ? generated : entry;
}

/* Fills `source->chain`, and appends the records that it depends on. The markers are perf's. */
static void take_chain(Source *source, const CaptureFrame *frame, const CaptureStack *stack)
{
    capture_tasks_meet(source->tasks, frame, stack->tid, source->out);
    uint64_t context = PERF_CONTEXT_USER;
    bool is_first = true;
    uint32_t length = 0;
    for (uint32_t i = 0; i < stack->chain.count && length + 2 <= LONGEST_CHAIN; i++) {
        uint64_t entry = words_at(&stack->chain, i);
        if (entry >= PERF_CONTEXT_MAX) {
            context = entry;
            is_first = true;
            continue;
        }
        if (is_first)
            source->chain[length++] = context;
        if (context == PERF_CONTEXT_KERNEL)
            capture_names_hit_kernel(source->names, entry - !is_first, source->out);
        source->chain[length++] =
            context == PERF_CONTEXT_USER ? take_user_entry(source, frame, entry) : entry;
        is_first = false;
    }
    if (length == 0) {
        source->chain[length++] = context;
        source->chain[length++] = 0;
    }
    source->chain_length = length;
}

static uint16_t mode_of(uint64_t context)
{
    switch (context) {
    case PERF_CONTEXT_KERNEL:
        return PERF_RECORD_MISC_KERNEL;
    case PERF_CONTEXT_HV:
        return PERF_RECORD_MISC_HYPERVISOR;
    case PERF_CONTEXT_GUEST_KERNEL:
        return PERF_RECORD_MISC_GUEST_KERNEL;
    case PERF_CONTEXT_GUEST_USER:
        return PERF_RECORD_MISC_GUEST_USER;
    default:
        return PERF_RECORD_MISC_USER;
    }
}

static bool take_sample(Source *source, const CaptureFrame *frame)
{
    CaptureStack stack;
    if (!capture_stack(&source->capture, frame, &stack))
        return false;
    take_chain(source, frame, &stack);
    Record record = record_for(source, frame);
    record.misc = mode_of(source->chain[0]);
    record.tid = stack.tid;
    record.sample = (Sample){
        .ip = source->chain[1],
        .period = 1,
        .chain = {(const uint8_t *)source->chain, source->chain_length},
        .end = stack.chain.count ? UNWIND_END_UNKNOWN : UNWIND_END_NOT_TAKEN,
    };
    encode_plain_sample(source->out, &record);
    return true;
}

static void drop_collector_frames(const Source *source, const CaptureFrame *frame, Words *chain)
{
    const MapRecord *map = collectors_find(&source->collectors, frame->pid);
    for (; map && chain->count > 1 && words_at(chain, 0) - map->start < map->size; chain->count--)
        chain->bytes += sizeof(uint64_t);
}

/* Its segments follow one another. */
static void note_collector(Source *source, const CaptureFrame *frame, const MapRecord *segment)
{
    MapRecord *map = &collectors_insert(&source->collectors, frame->pid, NULL)->value;
    if (map->start + map->size == segment->start)
        map->size += segment->size;
    else
        *map = *segment;
}

/* Every amount has the time of the allocation, when the maps were right for its stack. */
static bool take_allocation(Source *source, const CaptureFrame *frame)
{
    CaptureStack call;
    if (!capture_stack(&source->capture, frame, &call))
        return false;
    if (call.size <= 0)
        return true;
    drop_collector_frames(source, frame, &call.chain);
    take_chain(source, frame, &call);
    /* The stack begins with a return address, but a leaf is looked up as it is. */
    source->chain[1] -= source->chain[1] != 0;
    SyntheticSample sample = {
        .pid = frame->pid,
        .tid = call.tid,
        .time = frame->time,
        .chain = source->chain,
        .chain_length = source->chain_length,
        .end = call.chain.count ? UNWIND_END_UNKNOWN : UNWIND_END_NOT_TAKEN,
    };
    const uint64_t amounts[SYNTHETIC_COUNT] = {
        [SYNTHETIC_ALLOCATED] = (uint64_t)call.size,
        [SYNTHETIC_ALLOCATIONS] = 1,
        [SYNTHETIC_PEAK] = frame->notes & NOTE_AT_PEAK ? (uint64_t)call.size : 0,
        [SYNTHETIC_LEAKED] = frame->notes & NOTE_LEAKED ? (uint64_t)call.size : 0,
        [SYNTHETIC_TEMPORARY] = (frame->notes & NOTE_TEMPORARY) != 0,
    };
    for (SyntheticKind kind = SYNTHETIC_ALLOCATED; kind <= SYNTHETIC_TEMPORARY; kind++) {
        sample.amount = amounts[kind];
        if (sample.amount)
            synthetic_encode_sample(source->out, source->heap_events[kind], &sample);
    }
    return true;
}

static bool take_map(Source *source, const CaptureFrame *frame)
{
    Record record = record_for(source, frame);
    if (!capture_map(&source->capture, frame, &record.map))
        return false;
    /* Maps that were read from procfs include data, and do not say so. */
    const char *path = record.map.path;
    if ((frame->notes & NOTE_LISTED) &&
        (g_str_equal(path, "[heap]") || g_str_has_prefix(path, "[stack")))
        return true;
    if (strstr(path, "/libsysprof-memory-"))
        note_collector(source, frame, &record.map);
    capture_files_judge(source->files, frame, &record.map);
    if (!*path)
        record.map.path = "//anon";
    encode_map(source->out, &record);
    return true;
}

static bool take_task(Source *source, const CaptureFrame *frame)
{
    return (frame->notes & NOTE_IDLE) || capture_tasks_encode(source->tasks, frame, source->out);
}

static bool take_readings(Source *source, const CaptureFrame *frame)
{
    return capture_counters_read(&source->counters, &source->capture, frame, source->out);
}

static bool take_mark(Source *source, const CaptureFrame *frame)
{
    return capture_mark_encode(&source->capture, frame, source->out);
}

static bool (*const takers[])(Source *source, const CaptureFrame *frame) = {
    [CAPTURE_SAMPLE] = take_sample, [CAPTURE_MAP] = take_map,
    [CAPTURE_PROCESS] = take_task,  [CAPTURE_FORK] = take_task,
    [CAPTURE_EXIT] = take_task,     [CAPTURE_READINGS] = take_readings,
    [CAPTURE_MARK] = take_mark,     [CAPTURE_ALLOCATION] = take_allocation,
};

static bool take_next(Source *source)
{
    Capture *capture = &source->capture;
    if (capture_names_encode_next(source->names, source->out))
        return true;
    if (source->frames_taken == capture->frames->len)
        return false;
    const CaptureFrame *frame = capture_frame(capture->frames, source->frames_taken++);
    capture->damaged += !takers[frame->type](source, frame);
    return true;
}

static bool fill_block(Source *source)
{
    while (source->out->len < BLOCK_SIZE && take_next(source))
        continue;
    if (source->out->len == 0)
        return false;
    encode_end(source->out, encode_begin(source->out, RECORD_FINISHED_ROUND, 0));
    g_bytes_unref(source->block);
    source->block = g_byte_array_free_to_bytes(source->out);
    source->block_taken = 0;
    source->out = g_byte_array_new();
    return true;
}

static bool source_next(void *data, RawRecord *record)
{
    Source *source = data;
    bool is_spent = !source->block || source->block_taken == g_bytes_get_size(source->block);
    if (is_spent && !fill_block(source)) {
        if (source->capture.damaged)
            diagnostics_add(source->capture.diagnostics,
                            "%" PRIu64 " damaged frames of %s were passed over; copy it again",
                            source->capture.damaged, source->capture.name);
        return false;
    }
    const uint8_t *bytes = g_bytes_get_data(source->block, NULL);
    *record = (RawRecord){bytes + source->block_taken, source->block};
    source->block_taken += record_peek_size(record->bytes, false);
    return true;
}

static uint64_t source_position(const void *data)
{
    const Source *source = data;
    double share = (double)source->frames_taken / MAX(source->capture.frames->len, 1);
    return (uint64_t)(share * (double)g_bytes_get_size(source->capture.bytes));
}

static const char *copy_metadata(const Capture *capture, const char *key, Header *header)
{
    const char *value = capture_metadata(capture, key);
    return value ? arena_string(&header->arena, value) : NULL;
}

/* Before release 45 it is among the recorder's settings. */
static char *find_command(const Capture *capture)
{
    const char *settings = capture_metadata(capture, "local-profiler");
    g_autoptr(GKeyFile) keys = g_key_file_new();
    if (!settings || !g_key_file_load_from_data(keys, settings, strlen(settings), 0, NULL))
        return g_strdup(capture_metadata(capture, "spawnable.argv"));
    g_auto(GStrv) words = g_key_file_get_string_list(keys, "profiler", "spawn-argv", NULL, NULL);
    return words ? g_strjoinv(" ", words) : NULL;
}

static void describe_run(const Capture *capture, Header *header)
{
    header->is_pipe = true; /* It has no sections. */
    header->clock = capture->began;
    header->hostname = copy_metadata(capture, "hostname", header);
    header->os_release = copy_metadata(capture, "uname.release", header);
    header->arch = copy_metadata(capture, "uname.machine", header);
    const char *cpus = capture_metadata(capture, "n-cpu");
    header->cpus_online = header->cpus_available = cpus ? (uint32_t)strtoul(cpus, NULL, 10) : 0;
    const char *release = capture_metadata(capture, "org.gnome.sysprof.version");
    g_autofree char *version = g_strjoin(" ", "Sysprof", release, NULL);
    header->version = arena_string(&header->arena, version);
    g_autofree char *command = find_command(capture);
    header->run =
        (RunNotes){.version = EXTENSION_VERSION,
                   .call_graph = CALL_GRAPH_FRAME_POINTER,
                   .target = command ? arena_string(&header->arena, command) : "a Sysprof capture"};
    for (guint i = 0; i < capture->frames->len; i++) {
        const CaptureFrame *frame = capture_frame(capture->frames, i);
        if (frame->type != CAPTURE_SAMPLE && frame->type != CAPTURE_ALLOCATION)
            continue;
        header->last_sample_time = MAX(header->last_sample_time, frame->time);
        if (!header->first_sample_time || frame->time < header->first_sample_time)
            header->first_sample_time = frame->time;
    }
}

static bool knows_cpus(const Capture *capture)
{
    for (guint i = 0; i < capture->frames->len; i++) {
        const CaptureFrame *frame = capture_frame(capture->frames, i);
        if (frame->type == CAPTURE_SAMPLE && frame->cpu >= 0)
            return true;
    }
    return false;
}

/* Sysprof samples on cycles, or on a timer where it must, and a capture says neither which nor how
 * often. So samples are counted, and never turned into time. */
static const Event *add_event(const Capture *capture, Header *header)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_HARDWARE,
        .config = PERF_COUNT_HW_CPU_CYCLES,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | (knows_cpus(capture) ? PERF_SAMPLE_CPU : 0) |
                       PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN,
        .sample_id_all = true,
        .comm_exec = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
    Event *event = header_add_event(header, &attr);
    header_name_event(header, event, "sysprof");
    header_add_event_id(header, event, 1);
    return event;
}

static void begin_tracks(Source *source, Header *header)
{
    Capture *capture = &source->capture;
    for (guint i = 0; i < capture->facts->len; i++) {
        const CaptureFrame *fact = capture_frame(capture->facts, i);
        if (fact->type == CAPTURE_COUNTERS)
            capture->damaged +=
                !capture_counters_define(&source->counters, capture, fact, source->out);
    }
    g_autoptr(GArray) sizes = capture_heap_follow(capture);
    if (sizes->len == 0)
        return;
    for (SyntheticKind kind = SYNTHETIC_ALLOCATED; kind <= SYNTHETIC_TEMPORARY; kind++)
        source->heap_events[kind] = synthetic_add_event(header, kind);
    StoredCounter counter = tracks_own_counter(COUNTER_HEAP);
    tracks_encode_counter(source->out, &counter);
    tracks_encode_readings(source->out, &g_array_index(sizes, StoredReading, 0), sizes->len);
}

static void source_free(void *data)
{
    Source *source = data;
    g_clear_pointer(&source->names, capture_names_free);
    g_clear_pointer(&source->files, capture_files_free);
    g_clear_pointer(&source->tasks, capture_tasks_free);
    collectors_clear(&source->collectors);
    capture_counters_clear(&source->counters);
    capture_clear(&source->capture);
    g_byte_array_unref(source->out);
    g_bytes_unref(source->block);
    g_free(source);
}

static void *source_open(const ForeignFile *file, Header *header, GError **error)
{
    Source *source = g_new0(Source, 1);
    source->out = g_byte_array_new();
    if (!capture_init(&source->capture, file, error)) {
        source_free(source);
        return NULL;
    }
    describe_run(&source->capture, header);
    source->event = add_event(&source->capture, header);
    source->tasks = capture_tasks_new(&source->capture, source->event);
    source->files = capture_files_new(&source->capture, header);
    source->names = capture_names_new(&source->capture, source->files);
    Record kernel = {.misc = PERF_RECORD_MISC_KERNEL, .event = source->event, .pid = -1};
    if (capture_names_kernel_map(source->names, &kernel.map))
        encode_map(source->out, &kernel);
    begin_tracks(source, header);
    return source;
}

const ForeignFormat sysprof_format = {
    .has_magic = capture_has_magic,
    .open = source_open,
    .next = source_next,
    .position = source_position,
    .free = source_free,
};
