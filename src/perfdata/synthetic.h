/* Events that sonde makes up for what the kernel does not count. A sample's period is an amount,
 * which may sum many calls, and its data address is the id of its details, or 0. */
#pragma once

#include "core/cursor.h"
#include "core/unwind_end.h"
#include "perfdata/header.h"

/* Recordings store these numbers. */
typedef enum {
    SYNTHETIC_NONE = 0,
    SYNTHETIC_OFF_CPU = 1,
    SYNTHETIC_LOCK_WAIT = 2,
    SYNTHETIC_LOCK_HELD = 3,
    SYNTHETIC_IO_WAIT = 4,
    SYNTHETIC_IO_BYTES = 5,
    SYNTHETIC_IO_CALLS = 6,
    SYNTHETIC_ALLOCATED = 7,
    SYNTHETIC_ALLOCATIONS = 8,
    SYNTHETIC_PEAK = 9,
    SYNTHETIC_LEAKED = 10,
    SYNTHETIC_TEMPORARY = 11,
    SYNTHETIC_LOST = 12,
    SYNTHETIC_LATENCY = 13, /* Its raw data is that of the probe at the call's entry. */
    SYNTHETIC_COUNT,
} SyntheticKind;

typedef enum {
    UNIT_COUNT,
    UNIT_NANOSECONDS,
    UNIT_BYTES,
} Unit;

typedef struct {
    const char *name;
    const char *description;
    Unit unit;
} SyntheticEvent;

extern const SyntheticEvent synthetic_events[SYNTHETIC_COUNT];

SyntheticKind synthetic_kind(const struct perf_event_attr *attr);

/* The header's first event must say in each record which event that belongs to. */
const Event *synthetic_add_event(Header *header, SyntheticKind kind);

typedef struct {
    int32_t pid;
    int32_t tid;
    uint64_t time; /* Its chain is resolved against the maps of this moment. A wait ends here. */
    uint64_t amount;
    uint64_t details;
    const uint64_t *chain; /* As unwind/chain.h has it, with its context markers. */
    size_t chain_length;
    UnwindEnd end;
} SyntheticSample;

void synthetic_encode_sample(GByteArray *out, const Event *event, const SyntheticSample *sample);

TABLE_DEFINE(WrittenDetails, written_details, uint64_t, bool, hash_u64, TABLE_SAME)

/* Returns the id of these details, after appending their record if `written` lacks it. Equal
 * details have the same id, so any thread may write them. */
uint64_t synthetic_encode_details(GByteArray *out, WrittenDetails *written, const Details *details);

bool synthetic_decode_details(Header *header, Cursor payload);

/* NULL if the sample has none. */
const Details *synthetic_details(const Header *header, const Event *event, uint64_t id);
