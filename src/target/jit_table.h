/* The generated functions of one process, by address and time. */
#pragma once

#include "base/arena.h"
#include "base/table.h"

/* It holds up to the next one's offset. */
typedef struct {
    uint32_t offset;
    uint32_t line; /* 0 when unknown. */
    const char *file;
} JitLine;

typedef struct {
    uint64_t address;
    uint64_t time; /* From when it is there. 0 in a perf map. */
    uint32_t size;
    uint32_t index;   /* In the table. */
    const char *name; /* NULL for the gap that a function left when it moved. */
    const JitLine *lines;
    uint32_t line_count;
    uint32_t eh_frame_size;
    const uint8_t *eh_frame;
    uint64_t code_position; /* In the jitdump that it was read from; 0 if none has its code. */
    bool wanted;
} JitFunction;

TABLE_DEFINE(JitCells, jit_cells, uint64_t, GPtrArray *, hash_u64, TABLE_SAME)

/* Zeroed, it is empty. */
typedef struct {
    bool untimed; /* Its times cannot be compared with the samples'. */
    GPtrArray *functions;
    JitCells cells;
    uint32_t magnitudes; /* A bit for each that is in use. */
    Arena arena;         /* For all that the functions point to. */
} JitTable;

void jit_table_clear(JitTable *table);

/* Takes a copy, which replaces what it overlaps from its time on. NULL for an empty function. */
JitFunction *jit_table_add(JitTable *table, const JitFunction *function);

/* The function or gap at `address`, or NULL. Without times, only one whose name no other disputes.
 */
JitFunction *jit_table_find(const JitTable *table, uint64_t address, uint64_t time);

/* Sets `wanted` in all that a table needs to give the same answers from `first` to `last`. */
void jit_table_want(JitTable *table, uint64_t address, uint64_t first, uint64_t last);

/* NULL when the function has no line there. */
const JitLine *jit_function_line(const JitFunction *function, uint32_t offset);
