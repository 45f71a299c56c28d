#include "perfdata/synthetic.h"

#include "perfdata/encode.h"
#include "perfdata/extension.h"

/* In the upper half of config1, and of the event's id. */
#define MARK ((uint64_t)0x534f4e44 << 32)

enum {
    LONGEST_DETAIL = 4096,
};

const SyntheticEvent synthetic_events[SYNTHETIC_COUNT] = {
    [SYNTHETIC_OFF_CPU] = {"off-cpu", "Time off the CPU: asleep, on disk or runnable",
                           UNIT_NANOSECONDS},
    [SYNTHETIC_LOCK_WAIT] = {"lock-wait", "Time waiting for locks and for other threads",
                             UNIT_NANOSECONDS},
    [SYNTHETIC_LOCK_HELD] = {"lock-held", "Waits for a mutex, at the stack that held it",
                             UNIT_NANOSECONDS},
    [SYNTHETIC_IO_WAIT] = {"io-wait", "Time in opens, reads, writes and syncs", UNIT_NANOSECONDS},
    [SYNTHETIC_IO_BYTES] = {"io-bytes", "Bytes read and written", UNIT_BYTES},
    [SYNTHETIC_IO_CALLS] = {"io-calls", "Opens, reads, writes and syncs", UNIT_COUNT},
    [SYNTHETIC_ALLOCATED] = {"allocated", "Bytes allocated, whether freed or not", UNIT_BYTES},
    [SYNTHETIC_ALLOCATIONS] = {"allocations", "Calls that allocated", UNIT_COUNT},
    [SYNTHETIC_PEAK] = {"peak", "Bytes in use when the process's heap was largest", UNIT_BYTES},
    [SYNTHETIC_LEAKED] = {"leaked", "Bytes never freed", UNIT_BYTES},
    [SYNTHETIC_TEMPORARY] = {"temporary", "Allocations freed before their thread made another",
                             UNIT_COUNT},
    [SYNTHETIC_LOST] = {"lost", "Bytes never freed, and unreachable at exit", UNIT_BYTES},
    [SYNTHETIC_LATENCY] = {"latency", "Time in calls of a probed function", UNIT_NANOSECONDS},
};

SyntheticKind synthetic_kind(const struct perf_event_attr *attr)
{
    bool is_ours = attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT &&
                   (attr->config1 ^ MARK) < SYNTHETIC_COUNT;
    return is_ours ? (SyntheticKind)(attr->config1 ^ MARK) : SYNTHETIC_NONE;
}

const Event *synthetic_add_event(Header *header, SyntheticKind kind)
{
    const struct perf_event_attr *first = &header_event(header, 0)->attr;
    g_assert(first->sample_type & PERF_SAMPLE_IDENTIFIER);
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_BPF_OUTPUT,
        .config1 = MARK | kind,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
                       (first->sample_type & PERF_SAMPLE_CPU) | PERF_SAMPLE_PERIOD |
                       PERF_SAMPLE_CALLCHAIN | (kind == SYNTHETIC_LATENCY ? PERF_SAMPLE_RAW : 0),
        .exclude_kernel = kind != SYNTHETIC_OFF_CPU || first->exclude_kernel,
        .sample_id_all = true,
        .use_clockid = first->use_clockid,
        .clockid = first->clockid,
        .sample_max_stack = MAX_STACK_OF_SONDES_CHAINS,
    };
    Event *event = header_add_event(header, &attr);
    header_name_event(header, event, synthetic_events[kind].name);
    header_add_event_id(header, event, MARK | kind);
    return event;
}

void synthetic_encode_sample(GByteArray *out, const Event *event, const SyntheticSample *sample)
{
    bool has_leaf = sample->chain_length > 1;
    bool in_kernel = has_leaf && sample->chain[0] == PERF_CONTEXT_KERNEL;
    Record record = {
        .misc = in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
        .event = event,
        .time = sample->time,
        .pid = sample->pid,
        .tid = sample->tid,
        .sample = {.ip = has_leaf ? sample->chain[1] : 0,
                   .address = sample->details,
                   .period = sample->amount,
                   .chain = {(const uint8_t *)sample->chain, (uint32_t)sample->chain_length},
                   .end = sample->end},
    };
    encode_plain_sample(out, &record);
}

uint64_t synthetic_encode_details(GByteArray *out, WrittenDetails *written, const Details *details)
{
    uint64_t id = 0;
    uint32_t present = 0;
    for (DetailKey key = 0; key < DETAIL_COUNT; key++) {
        if (details->values[key]) {
            id = hash_pair(id + key, hash_string(details->values[key])) | 1;
            present |= 1U << key;
        }
    }
    bool added = false;
    if (present)
        written_details_insert(written, id, &added);
    if (!added)
        return id;
    size_t start = extension_begin(out, EXTENSION_DETAILS);
    encode_u64(out, id);
    encode_u32(out, present);
    for (DetailKey key = 0; key < DETAIL_COUNT; key++) {
        if (details->values[key])
            encode_short_text(out, details->values[key], LONGEST_DETAIL);
    }
    extension_end(out, start);
    return id;
}

bool synthetic_decode_details(Header *header, Cursor payload)
{
    uint64_t id = cursor_u64(&payload);
    uint32_t present = cursor_u32(&payload);
    Details *details = arena_new(&header->arena, Details, 1);
    for (DetailKey key = 0; key < DETAIL_COUNT; key++) {
        if (present & (1U << key))
            details->values[key] = arena_string(&header->arena, cursor_string(&payload));
    }
    if (!payload.failed)
        details_table_insert(&header->details, id, NULL)->value = details;
    return !payload.failed;
}

const Details *synthetic_details(const Header *header, const Event *event, uint64_t id)
{
    const Details **found =
        id && synthetic_kind(&event->attr) ? details_table_find(&header->details, id) : NULL;
    return found ? *found : NULL;
}
