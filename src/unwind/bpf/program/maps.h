/* The program's maps, and the state of one walk. The loader sizes the maps that have no size here.
 *
 * The verifier checks a function that is not static once, and not at each call, and it does not
 * follow values through a map. So the rarer steps are such functions and all state is in a map,
 * which keeps the load short. Each must check its pointers for NULL, and return an int. The usual
 * step is inlined whole: with the kernel's defences against speculation, a call costs some 15 ns.
 */
#pragma once

#include "core/unwind_end.h"
#include "unwind/bpf/layout.h"
#include "unwind/bpf/program/kernel.h"

/* What the steps return, beside an UnwindEnd. */
enum {
    GO_ON = UNWIND_END_UNKNOWN,
    TAKE_COPY = UNWIND_END_COUNT,
};

enum {
    WINDOW_SIZE = 32 << 10,
    SMALLEST_PAGE = 4096,
    CACHE_LINE = 64,
    REGION_COUNT = 4,
    CACHE_BITS = 10,
    REGISTER_ROOM = 64,
    CHAIN_ROOM = WALKED_KERNEL_LIMIT + WALKED_USER_LIMIT + 256,
};

/* One mapping. */
typedef struct {
    uint64_t start;
    uint64_t size;
    uint64_t offset;
    uint64_t tag;
    const void *inode; /* NULL if no file is mapped. */
    bool is_code;
} Region;

/* One process's mappings between two changes. An address space alone may be freed and reused. */
typedef struct {
    uint64_t space;
    uint64_t start_time;
    uint64_t exec_count;
    uint32_t change_count;
    int32_t pid;
} MapVersion;

typedef struct {
    uint64_t code;
    uint32_t epoch;
    uint32_t rule;
} CachedRule;

typedef struct {
    uint32_t is_busy;
    uint32_t epoch;
    uint32_t end;
    uint32_t word_count;
    uint32_t region_count;
    uint32_t low; /* The bounds of a search, out of the verifier's sight. */
    uint32_t high;
    /* These three are as in UnwindState. */
    bool is_return;
    uint64_t known;
    uint64_t registers[REGISTER_ROOM];
    uint64_t floor; /* What is below this on the stack counts as gone, as it does for a copy. */
    /* Of the frame before. The frames of a recursive function need only one search for a rule. */
    uint64_t last_address;
    int last_rule;
    bool last_was_return;
    MapVersion version;
    Region regions[REGION_COUNT]; /* They last as long as that version. */
    uint64_t window_start;
    uint64_t window_size;
    uint64_t last_top; /* The stack pointer with which the last walk ended. It is only a hint. */
    uint64_t saved_frame[SAVED_FRAME_LIMIT];
    Room room;
    Walked walked;
    uint64_t chain[CHAIN_ROOM];
    /* A copy of part of the stack. The kernel copies fastest to whole cache lines. */
    _Alignas(CACHE_LINE) uint64_t window[WINDOW_SIZE / sizeof(uint64_t)];
    CachedRule cache[1 << CACHE_BITS]; /* Direct-mapped. It outlasts a walk. */
} Walk;

typedef struct {
    KernelRow rows[ROWS_PER_PAGE];
} RowPage;

const volatile Settings settings;

#define ARRAY_MAP(name, Value, flags)                                                              \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_ARRAY);                                                          \
        __uint(map_flags, flags);                                                                  \
        __uint(key_size, sizeof(uint32_t));                                                        \
        __uint(value_size, sizeof(Value));                                                         \
    } name SEC(".maps")

/* One for each hook on each CPU. Nobody maps it, but only such an array is aligned. */
ARRAY_MAP(sonde_walks, Walk, BPF_F_MMAPABLE);
ARRAY_MAP(sonde_shared, Shared, BPF_F_MMAPABLE);
ARRAY_MAP(sonde_rules, KernelRule, BPF_F_MMAPABLE);
ARRAY_MAP(sonde_rows, RowPage, BPF_F_MMAPABLE);
ARRAY_MAP(sonde_slots, Slot, BPF_F_MMAPABLE);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} sonde_output SEC(".maps"), sonde_misses SEC(".maps");

static __always_inline void *element(void *array, uint32_t index)
{
    return bpf_map_lookup_elem(array, &index);
}

/* Keeps the compiler from dropping or moving a check that the verifier needs to see. */
static __always_inline uint64_t opaque(uint64_t value)
{
    __asm__ volatile("" : "+r"(value));
    return value;
}
