/* The two ways in which runtimes describe their code: perf-PID.map and jitdump. */
#pragma once

#include "core/unwind_rule.h"
#include "object/object.h"
#include "target/jit_table.h"

#include <sys/types.h>

enum {
    JIT_MAP_LINE_LIMIT = 1 << 20,
};

/* Takes over `fd`. Lines that make no sense are passed over. A map that still grows has a
 * `position`: only whole lines from there on are read, and it moves past them. False if it
 * stopped at a line that is too long. */
bool jit_map_read(int fd, JitTable *table, off_t *position);

typedef struct JitDump JitDump;

/* Takes over `fd`. The table must outlive the dump. */
JitDump *jit_dump_new(int fd, JitTable *table);
void jit_dump_free(JitDump *dump);

/* Reads the whole records that have been written since the last call. False if it is damaged. */
bool jit_dump_read(JitDump *dump);

/* The bytes of a function that was read from this dump, in `arena`. */
bool jit_dump_read_code(JitDump *dump, const JitFunction *function, Arena *arena, Code *code);

/* The rule that a function's unwind record gives for `offset`, in `arena`; else NULL. */
const UnwindRule *jit_function_rule(const JitFunction *function, const Cpu *cpu, uint32_t offset,
                                    Arena *arena);
