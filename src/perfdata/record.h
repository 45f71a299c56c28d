/* One record, decoded. It points into the record's bytes and lasts no longer than they do. */
#pragma once

#include "core/cursor.h"
#include "core/unwind_end.h"
#include "perfdata/header.h"

/* 64-bit words, still in the file's byte order. */
typedef struct {
    const uint8_t *bytes;
    uint32_t count;
    bool swap;
} Words;

static inline uint64_t words_at(const Words *words, size_t index)
{
    return load_u64(words->bytes + index * sizeof(uint64_t), words->swap);
}

enum {
    WORDS_PER_BRANCH = 3, /* From, to and flags. */
};

/* perf gives its totals of time off the CPU made-up times, from here on. */
#define FIRST_MADE_UP_TIME (UINT64_MAX << 32)

typedef struct {
    uint64_t id; /* Of the descriptor's event; 0 when the sample does not say. */
    uint64_t ip;
    uint64_t address;
    uint64_t period;
    Words counts; /* PERF_SAMPLE_READ, laid out as the event's `read_format` says. */
    Words chain;
    const uint8_t *raw;
    uint32_t raw_size;
    Words branches; /* WORDS_PER_BRANCH for each. */
    uint64_t register_abi;
    Words registers;
    const uint8_t *stack;
    uint32_t stack_size; /* The bytes that were really copied. */
    Cursor user_state;   /* The part of the record that holds the registers and the stack. */
    uint64_t weight;
    uint64_t data_source;
    uint64_t cgroup;
    UnwindEnd end; /* As sonde's recorder noted it. */
} Sample;

/* sonde's recorder keeps a sample's UnwindEnd in bits of `misc` that the kernel does not use. */
enum {
    /* An event with this limit has them too, in a copy of another recorder's file. */
    MAX_STACK_OF_SONDES_CHAINS = UINT16_MAX,
    MISC_UNWIND_END_SHIFT = 8,
    MISC_UNWIND_END_MASK = 0xf << MISC_UNWIND_END_SHIFT,
};

typedef struct {
    uint64_t start;
    uint64_t size;
    uint64_t offset;
    const char *path;
    BuildId build_id;
    FileId file;
    bool executable;
    uint32_t protection; /* As for mmap(2); only MMAP2 has these two. */
    uint32_t flags;
} MapRecord;

/* A size that would pass the last address is cut there. */
static inline uint64_t map_record_end(const MapRecord *map)
{
    return map->start + MIN(map->size, ~map->start);
}

typedef struct {
    int32_t parent_pid;
    int32_t parent_tid;
} TaskRecord;

typedef struct {
    uint64_t address;
    uint32_t size;
    bool removed;
    const char *name;
} KernelSymbolRecord;

typedef struct {
    const uint8_t *bytes; /* The whole record, with its header. */
    uint32_t type;
    uint16_t misc;
    uint16_t size;
    const Event *event; /* NULL for a record that the kernel did not make. */
    uint64_t time;      /* 0 when it has none. */
    int32_t pid;        /* Of the task that the record is about; -1 when unknown. */
    int32_t tid;
    int32_t cpu; /* -1 when unknown. */
    union {
        Sample sample;
        MapRecord map; /* MMAP and MMAP2. */
        const char *comm;
        TaskRecord task; /* FORK and EXIT. */
        uint64_t lost;   /* LOST and LOST_SAMPLES. */
        KernelSymbolRecord kernel_symbol;
        Cursor payload; /* Any other type: what follows the header. */
    };
} Record;

static inline uint32_t record_peek_type(const uint8_t *bytes, bool swap)
{
    return load_u32(bytes, swap);
}

static inline uint16_t record_peek_size(const uint8_t *bytes, bool swap)
{
    return load_u16(bytes + offsetof(struct perf_event_header, size), swap);
}

/* In these two, `bytes` must hold as many bytes as its header says, and at least a header. */

/* The time alone, for ordering; 0 when the record has none. */
uint64_t record_peek_time(const Header *header, const uint8_t *bytes);

/* False when the record is too short for its fields or belongs to no known event. */
bool record_decode(const Header *header, const uint8_t *bytes, Record *record);

static inline uint16_t record_mode(const Record *record)
{
    return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}
