/* The maps that the BPF program and its loader share.
 *
 * No table describes a process. The program finds each address among the kernel's own mappings,
 * and looks for rules by the mapped file's tag and the offset in it. A tag is a hash of the file's
 * identity and time of change, so after an exec, a dlclose or a rewrite old rows match nothing. */
#pragma once

#include "core/unwind_rule.h"
#include "unwind/bpf/walked.h"

enum {
    STRETCH_BITS = 16, /* Rows are loaded for 64 KB of a file at a time. */
    STRETCH_SIZE = 1 << STRETCH_BITS,
    ROWS_PER_PAGE = 1024,
    RULE_LIMIT = 1 << 14,
    SLOT_COUNT = 1 << 17,
    SLOT_TRIES = 16,
    SAVED_FRAME_LIMIT = 34,
};

enum {
    TAG_NONE, /* Anonymous memory. */
    TAG_VDSO,
};

/* Numbers of rules that stand for none. */
enum {
    RULE_BY_PLACE, /* No CFI covers this code, so each place in it has an entry of its own. */
    RULE_COPY,     /* Only the copy path will do. */
    RULE_FIRST,
};

typedef struct {
    UnwindRule rule;
    uint8_t saved_count;
    uint8_t saved_numbers[UNWIND_RULE_SLOTS]; /* BPF has no instruction that finds a bit. */
    bool has_frame_record; /* The frame pointer is saved just below the return address. */
    bool is_quick;         /* It has a span, of whole words. */
    uint8_t padding[9];
} KernelRule;

/* It holds up to the next one's start. */
typedef struct {
    uint16_t start; /* Within its stretch. */
    uint16_t rule;
} KernelRow;

typedef enum {
    ENTRY_STRETCH,
    ENTRY_LEAF,
    ENTRY_CALLER,
} EntryKind;

typedef struct {
    uint64_t tag;
    uint64_t offset; /* A stretch's first. */
    uint64_t kind;
} EntryKey;

typedef union {
    struct {
        uint32_t first; /* A stretch's first row, or a place's rule. */
        uint32_t count;
    };
    _Alignas(8) uint64_t word; /* Never 0. */
} Entry;

/* Entries are in a hash table of our own, in shared memory. During a system call on one of its
 * maps the kernel drops that CPU's samples, other tasks' too if the caller is preempted.
 * Each word is 0 until it is written, once in an epoch, so the two may be seen in any order. */
typedef struct {
    _Alignas(8) uint64_t code;
    Entry entry;
} Slot;

static inline uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ (hash >> 32);
}

static inline uint64_t entry_code(EntryKey key)
{
    return mix(mix(0, key.tag), key.offset << 2 | key.kind) | (uint64_t)1 << 63;
}

static inline uint32_t slot_to_try(uint64_t code, uint32_t attempt)
{
    return ((uint32_t)code + attempt * ((uint32_t)(code >> 32) | 1)) % SLOT_COUNT;
}

/* An entry that the program lacked, and where its file can be had. */
typedef struct {
    EntryKey key;
    uint64_t mapping_start;
    uint64_t mapping_end;
    int64_t tid;
} Miss;

/* The kernel's `struct pt_regs`, in words. */
typedef struct {
    uint8_t size;
    uint8_t slots[CPU_REGISTER_LIMIT];
    uint8_t mode_slot;
    uint16_t privilege_mask; /* The bits of that word that tell user mode from the kernel's. */
    uint16_t mode_mask;      /* Those, and the bits that tell 64-bit code from 32-bit. */
    uint16_t user_mode;      /* Their value in 64-bit user code. */
} SavedFrame;

/* Fixed before the program is loaded, so that the verifier knows it. */
typedef struct {
    Cpu cpu;
    SavedFrame frame;
    uint64_t wake_size; /* The recorder is woken once this much output waits. */
    uint32_t hook_count;
    uint8_t page_bits;
    bool both_paths;
} Settings;

/* For a copy of one of the kernel's structures, which would not fit on the program's stack. */
typedef struct {
    uint64_t words[256];
} Room;

typedef struct {
    /* It goes up before rows or rules are overwritten, and a walk that spans that is discarded. */
    uint32_t epoch;
    /* The program `identify` sets these: its caller's pid namespace, and the tag that it found. */
    uint32_t pid_level;
    uint64_t pid_namespace;
    uint64_t tag;
    Room room;
} Shared;
