#include "perfdata/encode.h"

#include <sys/mman.h>

enum {
    WORD = sizeof(uint64_t),
    LONGEST_TEXT = 60000,
    LONGEST_PLAIN_CHAIN = 8000,
};

static size_t round_to_word(size_t size)
{
    return (size + WORD - 1) / WORD * WORD;
}

void encode_bytes(GByteArray *out, const void *bytes, size_t size)
{
    g_byte_array_append(out, bytes, (guint)size);
}

void encode_u16(GByteArray *out, uint16_t value)
{
    encode_bytes(out, &value, sizeof value);
}

void encode_u32(GByteArray *out, uint32_t value)
{
    encode_bytes(out, &value, sizeof value);
}

void encode_u64(GByteArray *out, uint64_t value)
{
    encode_bytes(out, &value, sizeof value);
}

static void encode_span(GByteArray *out, const uint8_t *start, const uint8_t *end)
{
    encode_bytes(out, start, (size_t)(end - start));
}

static void encode_padding(GByteArray *out, size_t size)
{
    static const uint8_t zeros[WORD];
    encode_bytes(out, zeros, size);
}

void encode_text(GByteArray *out, const char *text)
{
    size_t length = strnlen(text, LONGEST_TEXT);
    encode_bytes(out, text, length);
    encode_padding(out, round_to_word(length + 1) - length);
}

void encode_short_text(GByteArray *out, const char *text, size_t longest)
{
    if (text)
        encode_bytes(out, text, strnlen(text, longest));
    encode_padding(out, 1);
}

size_t encode_begin(GByteArray *out, uint32_t type, uint16_t misc)
{
    size_t start = out->len;
    struct perf_event_header header = {.type = type, .misc = misc};
    encode_bytes(out, &header, sizeof header);
    return start;
}

void encode_end(GByteArray *out, size_t start)
{
    size_t used = out->len - start;
    encode_padding(out, round_to_word(used) - used);
    g_assert(out->len - start <= RECORD_MAX_SIZE);
    uint16_t size = (uint16_t)(out->len - start);
    memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}

static void encode_task(GByteArray *out, const Record *record)
{
    encode_u32(out, (uint32_t)record->pid);
    encode_u32(out, (uint32_t)record->tid);
}

static uint64_t first_id(const Event *event)
{
    return event->ids->len ? g_array_index(event->ids, uint64_t, 0) : 0;
}

static void end_with_trailer(GByteArray *out, size_t start, const Record *record)
{
    uint64_t fields = record->event->attr.sample_type;
    if (fields & PERF_SAMPLE_TID)
        encode_task(out, record);
    if (fields & PERF_SAMPLE_TIME)
        encode_u64(out, record->time);
    if (fields & PERF_SAMPLE_ID)
        encode_u64(out, first_id(record->event));
    if (fields & PERF_SAMPLE_STREAM_ID)
        encode_u64(out, first_id(record->event));
    if (fields & PERF_SAMPLE_CPU) {
        encode_u32(out, (uint32_t)MAX(record->cpu, 0));
        encode_u32(out, 0);
    }
    if (fields & PERF_SAMPLE_IDENTIFIER)
        encode_u64(out, first_id(record->event));
    encode_end(out, start);
}

void encode_map(GByteArray *out, const Record *record)
{
    const MapRecord *map = &record->map;
    uint16_t misc = record->misc & ~PERF_RECORD_MISC_MMAP_BUILD_ID;
    if (map->build_id.size)
        misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
    size_t start = encode_begin(out, PERF_RECORD_MMAP2, misc);
    encode_task(out, record);
    encode_u64(out, map->start);
    encode_u64(out, map->size);
    encode_u64(out, map->offset);
    if (map->build_id.size) {
        encode_bytes(out, &map->build_id.size, 1);
        encode_padding(out, 3);
        encode_bytes(out, map->build_id.bytes, BUILD_ID_MAX_SIZE);
    } else {
        encode_u32(out, map->file.major);
        encode_u32(out, map->file.minor);
        encode_u64(out, map->file.inode);
        encode_u64(out, map->file.generation);
    }
    encode_u32(out, map->protection ? map->protection : PROT_READ | PROT_EXEC);
    encode_u32(out, map->flags ? map->flags : MAP_PRIVATE);
    encode_text(out, map->path);
    end_with_trailer(out, start, record);
}

void encode_comm(GByteArray *out, const Record *record)
{
    size_t start = encode_begin(out, PERF_RECORD_COMM, record->misc);
    encode_task(out, record);
    encode_text(out, record->comm);
    end_with_trailer(out, start, record);
}

void encode_fork_or_exit(GByteArray *out, const Record *record)
{
    size_t start = encode_begin(out, record->type, record->misc);
    encode_u32(out, (uint32_t)record->pid);
    encode_u32(out, (uint32_t)record->task.parent_pid);
    encode_u32(out, (uint32_t)record->tid);
    encode_u32(out, (uint32_t)record->task.parent_tid);
    encode_u64(out, record->time);
    end_with_trailer(out, start, record);
}

void encode_kernel_symbol(GByteArray *out, const Record *record)
{
    const KernelSymbolRecord *symbol = &record->kernel_symbol;
    size_t start = encode_begin(out, PERF_RECORD_KSYMBOL, 0);
    encode_u64(out, symbol->address);
    encode_u32(out, symbol->size);
    encode_u16(out, PERF_RECORD_KSYMBOL_TYPE_UNKNOWN);
    encode_u16(out, symbol->removed ? PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER : 0);
    encode_text(out, symbol->name);
    end_with_trailer(out, start, record);
}

void encode_lost(GByteArray *out, const Record *record)
{
    size_t start = encode_begin(out, PERF_RECORD_LOST, record->misc);
    encode_u64(out, first_id(record->event));
    encode_u64(out, record->lost);
    end_with_trailer(out, start, record);
}

void encode_kernel_record(GByteArray *out, const Record *record, const void *body, size_t size)
{
    size_t start = encode_begin(out, record->type, record->misc);
    encode_bytes(out, body, size);
    end_with_trailer(out, start, record);
}

void encode_cgroup(GByteArray *out, const Event *event, uint64_t id, const char *path)
{
    size_t start = encode_begin(out, PERF_RECORD_CGROUP, 0);
    encode_u64(out, id);
    encode_text(out, path);
    end_with_trailer(out, start, &(Record){.event = event, .pid = -1, .tid = -1});
}

void encode_plain_sample(GByteArray *out, const Record *record)
{
    const Sample *sample = &record->sample;
    uint64_t fields = record->event->attr.sample_type;
    size_t raw_size = fields & PERF_SAMPLE_RAW ? MIN(sample->raw_size, LONGEST_TEXT) : 0;
    size_t count = MIN(sample->chain.count, LONGEST_PLAIN_CHAIN - raw_size / WORD);
    UnwindEnd end = count < sample->chain.count ? UNWIND_END_DEPTH : sample->end;
    size_t start =
        encode_begin(out, PERF_RECORD_SAMPLE, record->misc | end << MISC_UNWIND_END_SHIFT);
    encode_u64(out, first_id(record->event));
    encode_u64(out, sample->ip);
    encode_task(out, record);
    encode_u64(out, record->time);
    if (fields & PERF_SAMPLE_ADDR)
        encode_u64(out, sample->address);
    if (fields & PERF_SAMPLE_CPU) {
        encode_u32(out, (uint32_t)record->cpu);
        encode_u32(out, 0);
    }
    encode_u64(out, sample->period);
    if (fields & PERF_SAMPLE_CALLCHAIN) {
        encode_u64(out, count);
        encode_bytes(out, sample->chain.bytes, count * WORD);
    }
    if (fields & PERF_SAMPLE_RAW) {
        size_t padded = round_to_word(sizeof(uint32_t) + raw_size) - sizeof(uint32_t);
        encode_u32(out, (uint32_t)padded);
        encode_bytes(out, sample->raw, raw_size);
        encode_padding(out, padded - raw_size);
    }
    if (fields & PERF_SAMPLE_WEIGHT)
        encode_u64(out, sample->weight);
    if (fields & PERF_SAMPLE_DATA_SRC)
        encode_u64(out, sample->data_source);
    if (fields & PERF_SAMPLE_CGROUP)
        encode_u64(out, sample->cgroup);
    encode_end(out, start);
}

void encode_walked_sample(GByteArray *out, const Record *record)
{
    const Sample *sample = &record->sample;
    uint64_t fields = record->event->attr.sample_type;
    size_t start =
        encode_begin(out, PERF_RECORD_SAMPLE, record->misc | sample->end << MISC_UNWIND_END_SHIFT);
    if (fields & PERF_SAMPLE_IDENTIFIER)
        encode_u64(out, sample->id);
    encode_u64(out, sample->ip);
    encode_task(out, record);
    encode_u64(out, record->time);
    if (fields & PERF_SAMPLE_CPU) {
        encode_u32(out, (uint32_t)record->cpu);
        encode_u32(out, 0);
    }
    if (fields & PERF_SAMPLE_PERIOD)
        encode_u64(out, sample->period);
    encode_u64(out, sample->chain.count);
    encode_bytes(out, sample->chain.bytes, (size_t)sample->chain.count * WORD);
    encode_u64(out, PERF_SAMPLE_REGS_ABI_NONE);
    encode_u64(out, 0); /* The size of the copy. */
    if (fields & PERF_SAMPLE_CGROUP)
        encode_u64(out, sample->cgroup);
    encode_end(out, start);
}

void encode_compact_sample(GByteArray *out, const Record *record)
{
    const Sample *sample = &record->sample;
    if (!sample->stack) {
        encode_bytes(out, record->bytes, record->size);
        return;
    }
    size_t start = out->len;
    size_t kept = round_to_word(sample->stack_size);
    encode_span(out, record->bytes, sample->stack - WORD);
    encode_u64(out, kept);
    if (kept) {
        encode_bytes(out, sample->stack, kept);
        encode_u64(out, sample->stack_size);
    }
    encode_span(out, sample->user_state.end, record->bytes + record->size);
    encode_end(out, start);
}

void encode_unwound_sample(GByteArray *out, const Record *record, const uint64_t *chain,
                           size_t count, UnwindEnd end)
{
    const Sample *sample = &record->sample;
    const uint8_t *old_chain = sample->chain.bytes - WORD;
    const uint8_t *old_chain_end = sample->chain.bytes + (size_t)sample->chain.count * WORD;
    size_t other_fields = record->size - (size_t)(old_chain_end - sample->chain.bytes) -
                          cursor_remaining(&sample->user_state);
    size_t room = (RECORD_MAX_SIZE - other_fields) / WORD;
    if (count > room) {
        count = room;
        end = UNWIND_END_DEPTH;
    }

    uint16_t misc = (record->misc & ~MISC_UNWIND_END_MASK) | end << MISC_UNWIND_END_SHIFT;
    size_t start = encode_begin(out, PERF_RECORD_SAMPLE, misc);
    encode_span(out, record->bytes + RECORD_HEADER_SIZE, old_chain);
    encode_u64(out, count);
    encode_bytes(out, chain, count * WORD);
    encode_span(out, old_chain_end, sample->user_state.at);
    encode_span(out, sample->user_state.end, record->bytes + record->size);
    encode_end(out, start);
}
