/* Unwind rules for the code of this process, from the CFI that is mapped with it. */
#pragma once

#include "core/unwind_rule.h"

enum {
    PROBE_SIZE = 4096, /* No page is smaller. */
};

#pragma GCC visibility push(hidden)

/* Too large for the stack of a signal handler. */
typedef struct {
    CfiSection section;
    CfiFunction function;
    CfiProgram program;
} RuleScratch;

/* A general rule points into `scratch`. False if the code belongs to no library, so that the rule
 * may not hold for whatever is generated there next. */
bool rules_find(const Cpu *cpu, uintptr_t pc, bool is_return, RuleScratch *scratch,
                UnwindRule *rule);

/* Asks the kernel, so it cannot fault. It changes errno. */
bool memory_is_readable(uintptr_t address);

#pragma GCC visibility pop
