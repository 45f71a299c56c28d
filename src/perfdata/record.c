#include "perfdata/record.h"

enum {
    WORD = sizeof(uint64_t),
    BRANCH_SAMPLE_COUNTERS = 1 << 19,
};

/* The fields of the trailer that `sample_id_all` puts on every record but a sample. */
#define TRAILER_FIELDS                                                                             \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |                 \
     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

/* With all that such a function calls inlined, its cursor stays in registers. */
#define SPEED_CRITICAL __attribute__((flatten))

static size_t size_of_fields(uint64_t fields)
{
    size_t size = 0;
    for (; fields; fields &= fields - 1)
        size += WORD;
    return size;
}

static Cursor record_body(const Header *header, const uint8_t *bytes)
{
    size_t size = record_peek_size(bytes, header->swap) - RECORD_HEADER_SIZE;
    return cursor_make(bytes + RECORD_HEADER_SIZE, size, header->swap);
}

static uint64_t word_from_start(Cursor body, size_t offset)
{
    cursor_bytes(&body, offset);
    return cursor_u64(&body);
}

/* Gives 0 if the body is shorter than `offset`. */
static uint64_t word_from_end(Cursor body, size_t offset)
{
    return offset <= cursor_remaining(&body) ? load_u64(body.end - offset, body.swap) : 0;
}

/* All of a file's events agree on where the id is, so the first one can say. */
static uint64_t peek_id(uint64_t fields, bool is_sample, Cursor body)
{
    if (fields & PERF_SAMPLE_IDENTIFIER)
        return is_sample ? word_from_start(body, 0) : word_from_end(body, WORD);
    if (!(fields & PERF_SAMPLE_ID))
        return 0;
    uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    uint64_t onward = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    return is_sample ? word_from_start(body, size_of_fields(fields & before))
                     : word_from_end(body, size_of_fields(fields & onward));
}

static const Event *find_event(const Header *header, uint32_t type, Cursor body)
{
    if (header->events->len == 0)
        return NULL;
    const Event *first = header_event(header, 0);
    bool is_sample = type == PERF_RECORD_SAMPLE;
    if (header->events->len == 1 || (!is_sample && !first->attr.sample_id_all))
        return first;
    /* Records that a recorder made up have the id 0. */
    uint64_t id = peek_id(first->attr.sample_type, is_sample, body);
    Event **event = event_id_table_find(&header->events_by_id, id);
    if (event)
        return *event;
    return id == 0 || !is_sample ? first : NULL;
}

SPEED_CRITICAL uint64_t record_peek_time(const Header *header, const uint8_t *bytes)
{
    uint32_t type = record_peek_type(bytes, header->swap);
    if (type >= RECORD_FIRST_USER_TYPE)
        return 0;
    Cursor body = record_body(header, bytes);
    const Event *event = find_event(header, type, body);
    if (!event || !(event->attr.sample_type & PERF_SAMPLE_TIME) || !event->attr.sample_id_all)
        return 0;
    uint64_t fields = event->attr.sample_type;
    uint64_t before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
    if (type == PERF_RECORD_SAMPLE)
        return word_from_start(body, size_of_fields(fields & before));
    return word_from_end(body, size_of_fields(fields & TRAILER_FIELDS & ~PERF_SAMPLE_TID));
}

static uint64_t optional_word(Cursor *cursor, uint64_t present)
{
    return present ? cursor_u64(cursor) : 0;
}

static Words read_words(Cursor *cursor, uint64_t count)
{
    const uint8_t *bytes = cursor_array(cursor, count, WORD);
    return (Words){.bytes = bytes, .count = bytes ? (uint32_t)count : 0, .swap = cursor->swap};
}

static void read_task(Cursor *cursor, Record *record)
{
    record->pid = (int32_t)cursor_u32(cursor);
    record->tid = (int32_t)cursor_u32(cursor);
}

static void read_cpu(Cursor *cursor, Record *record)
{
    record->cpu = (int32_t)cursor_u32(cursor);
    cursor_u32(cursor);
}

static Words read_counts(Cursor *body, uint64_t format)
{
    uint64_t shared = format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    size_t member_size = WORD + size_of_fields(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
    Cursor rest = *body;
    uint64_t members = format & PERF_FORMAT_GROUP ? cursor_u64(&rest) : 1;
    cursor_bytes(&rest, size_of_fields(shared));
    cursor_array(&rest, members, member_size);
    return read_words(body, rest.failed ? UINT64_MAX : (uint64_t)(rest.at - body->at) / WORD);
}

static Words read_branches(Cursor *body, uint64_t branch_type)
{
    uint64_t count = cursor_u64(body);
    optional_word(body, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);
    Words branches = read_words(body, MIN(count, RECORD_MAX_SIZE) * WORDS_PER_BRANCH);
    if (branch_type & BRANCH_SAMPLE_COUNTERS)
        read_words(body, count);
    return branches;
}

static Words read_registers(Cursor *body, uint64_t mask, uint64_t *abi)
{
    *abi = cursor_u64(body);
    return read_words(body, *abi == PERF_SAMPLE_REGS_ABI_NONE ? 0 : __builtin_popcountll(mask));
}

static void read_user_state(Cursor *body, const struct perf_event_attr *attr, Sample *sample)
{
    const uint8_t *start = body->at;
    if (attr->sample_type & PERF_SAMPLE_REGS_USER)
        sample->registers = read_registers(body, attr->sample_regs_user, &sample->register_abi);
    uint64_t reserved = optional_word(body, attr->sample_type & PERF_SAMPLE_STACK_USER);
    if (reserved) {
        sample->stack = cursor_bytes(body, reserved);
        uint64_t copied = cursor_u64(body);
        sample->stack_size = (uint32_t)MIN(copied, reserved);
    }
    sample->user_state.at = start;
    sample->user_state.end = body->at;
    sample->user_state.swap = body->swap;
}

static void read_sample_tail(Cursor *body, const struct perf_event_attr *attr, Sample *sample)
{
    uint64_t fields = attr->sample_type;
    sample->weight = optional_word(body, fields & PERF_SAMPLE_WEIGHT_TYPE);
    if (fields & PERF_SAMPLE_WEIGHT_STRUCT)
        sample->weight = (uint32_t)sample->weight;
    sample->data_source = optional_word(body, fields & PERF_SAMPLE_DATA_SRC);
    optional_word(body, fields & PERF_SAMPLE_TRANSACTION);
    if (fields & PERF_SAMPLE_REGS_INTR) {
        uint64_t abi;
        read_registers(body, attr->sample_regs_intr, &abi);
    }
    optional_word(body, fields & PERF_SAMPLE_PHYS_ADDR);
    sample->cgroup = optional_word(body, fields & PERF_SAMPLE_CGROUP);
}

/* perf's BPF program for time off the CPU sends the real sample as the payload of its own. */
static void unwrap_off_cpu_sample(Record *record, bool swap)
{
    Sample *sample = &record->sample;
    Cursor payload = cursor_make(sample->raw, sample->raw_size, swap);
    read_task(&payload, record);
    sample->period = cursor_u64(&payload);
    sample->chain = read_words(&payload, cursor_u64(&payload));
    sample->ip = sample->chain.count > 1 ? words_at(&sample->chain, 1) : 0;
    record->misc = (record->misc & ~PERF_RECORD_MISC_CPUMODE_MASK) | PERF_RECORD_MISC_USER;
}

static void read_sample(const Header *header, Cursor *body, Record *record)
{
    const struct perf_event_attr *attr = &record->event->attr;
    uint64_t fields = attr->sample_type;
    Sample *sample = &record->sample;

    sample->id = optional_word(body, fields & PERF_SAMPLE_IDENTIFIER);
    sample->ip = optional_word(body, fields & PERF_SAMPLE_IP);
    if (fields & PERF_SAMPLE_TID)
        read_task(body, record);
    record->time = optional_word(body, fields & PERF_SAMPLE_TIME);
    sample->address = optional_word(body, fields & PERF_SAMPLE_ADDR);
    sample->id |= optional_word(body, fields & PERF_SAMPLE_ID);
    optional_word(body, fields & PERF_SAMPLE_STREAM_ID);
    if (fields & PERF_SAMPLE_CPU)
        read_cpu(body, record);
    if (fields & PERF_SAMPLE_PERIOD)
        sample->period = cursor_u64(body);
    else
        sample->period = attr->freq ? 1 : attr->sample_period;
    if (fields & PERF_SAMPLE_READ)
        sample->counts = read_counts(body, attr->read_format);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        sample->chain = read_words(body, cursor_u64(body));
    if (fields & PERF_SAMPLE_RAW) {
        sample->raw_size = cursor_u32(body);
        sample->raw = cursor_bytes(body, sample->raw_size);
    }
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        sample->branches = read_branches(body, attr->branch_sample_type);
    read_user_state(body, attr, sample);
    read_sample_tail(body, attr, sample);
    if (sample->raw && attr->type == PERF_TYPE_SOFTWARE &&
        g_str_equal(record->event->name, "offcpu-time"))
        unwrap_off_cpu_sample(record, body->swap);

    if (header->run.version || attr->sample_max_stack == MAX_STACK_OF_SONDES_CHAINS) {
        unsigned end = (record->misc & MISC_UNWIND_END_MASK) >> MISC_UNWIND_END_SHIFT;
        sample->end = end < UNWIND_END_COUNT ? end : UNWIND_END_BAD_FRAME;
    }
}

static void read_trailer(const Cursor *body, Record *record)
{
    uint64_t fields = record->event->attr.sample_type & TRAILER_FIELDS;
    size_t size = size_of_fields(fields);
    if (!record->event->attr.sample_id_all || size > cursor_remaining(body))
        return;
    Cursor trailer = cursor_make(body->end - size, size, body->swap);
    if (fields & PERF_SAMPLE_TID)
        read_task(&trailer, record);
    record->time = optional_word(&trailer, fields & PERF_SAMPLE_TIME);
    optional_word(&trailer, fields & PERF_SAMPLE_ID);
    optional_word(&trailer, fields & PERF_SAMPLE_STREAM_ID);
    if (fields & PERF_SAMPLE_CPU)
        read_cpu(&trailer, record);
}

static void read_map_identity(Cursor *body, Record *record)
{
    if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        uint8_t size = cursor_u8(body);
        cursor_bytes(body, 3);
        const uint8_t *bytes = cursor_bytes(body, BUILD_ID_MAX_SIZE);
        record->map.build_id = build_id_make(bytes, bytes ? size : 0);
        return;
    }
    record->map.file.major = cursor_u32(body);
    record->map.file.minor = cursor_u32(body);
    record->map.file.inode = cursor_u64(body);
    record->map.file.generation = cursor_u64(body);
}

static void read_map(Cursor *body, Record *record)
{
    read_task(body, record);
    record->map.start = cursor_u64(body);
    record->map.size = cursor_u64(body);
    record->map.offset = cursor_u64(body);
    record->map.executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
    if (record->type == PERF_RECORD_MMAP2) {
        read_map_identity(body, record);
        record->map.protection = cursor_u32(body);
        record->map.flags = cursor_u32(body);
    }
    record->map.path = cursor_string(body);
}

static void read_comm(Cursor *body, Record *record)
{
    read_task(body, record);
    record->comm = cursor_string(body);
}

static void read_fork_or_exit(Cursor *body, Record *record)
{
    record->pid = (int32_t)cursor_u32(body);
    record->task.parent_pid = (int32_t)cursor_u32(body);
    record->tid = (int32_t)cursor_u32(body);
    record->task.parent_tid = (int32_t)cursor_u32(body);
}

static void read_lost(Cursor *body, Record *record)
{
    optional_word(body, record->type == PERF_RECORD_LOST);
    record->lost = cursor_u64(body);
}

static void read_kernel_symbol(Cursor *body, Record *record)
{
    record->kernel_symbol.address = cursor_u64(body);
    record->kernel_symbol.size = cursor_u32(body);
    cursor_u16(body);
    record->kernel_symbol.removed = cursor_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    record->kernel_symbol.name = cursor_string(body);
}

static void (*const body_readers[])(Cursor *body, Record *record) = {
    [PERF_RECORD_MMAP] = read_map,          [PERF_RECORD_MMAP2] = read_map,
    [PERF_RECORD_COMM] = read_comm,         [PERF_RECORD_FORK] = read_fork_or_exit,
    [PERF_RECORD_EXIT] = read_fork_or_exit, [PERF_RECORD_LOST] = read_lost,
    [PERF_RECORD_LOST_SAMPLES] = read_lost, [PERF_RECORD_KSYMBOL] = read_kernel_symbol,
};

SPEED_CRITICAL static bool decode_sample(const Header *header, Record *record)
{
    Cursor body = record_body(header, record->bytes);
    record->event = find_event(header, PERF_RECORD_SAMPLE, body);
    if (record->event)
        read_sample(header, &body, record);
    return record->event && !body.failed;
}

bool record_decode(const Header *header, const uint8_t *bytes, Record *record)
{
    static const Record blank = {.pid = -1, .tid = -1, .cpu = -1};
    memcpy(record, &blank, sizeof blank);
    record->bytes = bytes;
    record->type = record_peek_type(bytes, header->swap);
    record->misc = load_u16(bytes + offsetof(struct perf_event_header, misc), header->swap);
    record->size = record_peek_size(bytes, header->swap);
    if (record->type == PERF_RECORD_SAMPLE)
        return decode_sample(header, record);

    Cursor body = record_body(header, bytes);
    if (record->type < RECORD_FIRST_USER_TYPE)
        record->event = find_event(header, record->type, body);
    if (record->event)
        read_trailer(&body, record);
    if (record->type < G_N_ELEMENTS(body_readers) && body_readers[record->type])
        body_readers[record->type](&body, record);
    else
        record->payload = body;
    return !body.failed;
}
