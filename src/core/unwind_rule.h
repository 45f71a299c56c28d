/* A rule says how to get from a frame to its caller. It is the compact form of a row of CFI: plain
 * data that needs no interpreter, for all but the rare row that is left as UNWIND_RULE_GENERAL.
 * An object has few distinct rules, and equal ones have equal bytes. */
#pragma once

#include "core/cfi_program.h"

typedef enum {
    UNWIND_RULE_INVALID,       /* The CFI for this code is corrupt. */
    UNWIND_RULE_OUTERMOST,     /* There is no caller. */
    UNWIND_RULE_OFFSET,        /* The CFA is `cfa_register` plus `cfa_offset`. */
    UNWIND_RULE_INDIRECT,      /* The CFA is stored at that address: the stack was realigned. */
    UNWIND_RULE_PLT,           /* As OFFSET, and a word more late in each 16-byte stub. */
    UNWIND_RULE_CLONE,         /* As OFFSET in the parent; in the new thread, OUTERMOST. */
    UNWIND_RULE_SIGNAL,        /* The kernel's signal context is at that address. */
    UNWIND_RULE_FRAME_POINTER, /* There is no CFI: the frame pointer is followed, if it is sane. */
    UNWIND_RULE_GENERAL,       /* `row` has to be interpreted. */
    UNWIND_RULE_OTHER_STACK,   /* The caller is out of reach: this code switches stacks. */
} UnwindRuleKind;

enum {
    UNWIND_RULE_SLOTS = 12,
    UNWIND_PLT_STUB_SIZE = 16,
    /* A frame pointer further than this above the stack pointer is taken for other data. */
    UNWIND_FRAME_SIZE_LIMIT = 1 << 20,
};

typedef struct {
    uint8_t kind;
    uint8_t cfa_register;
    /* Holds the return address. If CPU_NO_REGISTER, that is `return_offset` bytes from the CFA. */
    uint8_t return_register;
    union {
        uint8_t plt_threshold; /* For PLT: the offset in a stub from which a word was pushed. */
        /* For OFFSET on a 64-bit CPU, unless 0: the return address and every slot lie within this
         * many words below the CFA. Nearly all rules are so, and need only one check of bounds. */
        uint8_t span;
    };
    int32_t cfa_offset;
    uint32_t saved; /* A bit for each register that has a slot. */
    int16_t return_offset;
    bool slots_follow_frame_register; /* Otherwise they count from the CFA. */
    bool is_signal_frame;             /* The caller was interrupted, and made no call. */
    union {
        int16_t slots[UNWIND_RULE_SLOTS]; /* Offsets in bytes, for the lowest bit first. */
        const CfiRow *row;
    };
} UnwindRule;

/* A general rule points to `row`, so whoever keeps such a rule must give it a lasting copy. */
void unwind_rule_compile(const Cpu *cpu, const CfiRow *row, UnwindRule *rule);
