/* Running a function's CFI program, which yields DWARF's table one row at a time. */
#pragma once

#include "core/cfi.h"
#include "core/cpu.h"

/* Where a register's value in the caller is. */
typedef enum {
    CFI_SAME,
    CFI_UNDEFINED,
    CFI_AT_OFFSET, /* In memory, `operand` bytes from the canonical frame address (CFA). */
    CFI_IS_OFFSET,
    CFI_IN_REGISTER,
    CFI_AT_EXPRESSION, /* `operand` is for `cfi_row_expression`. */
    CFI_IS_EXPRESSION,
} CfiColumnKind;

typedef struct {
    CfiColumnKind kind;
    int32_t operand;
} CfiColumn;

/* Registers that the CPU's descriptor lacks have no column. */
typedef struct {
    const CfiSection *section;
    int32_t cfa_expression; /* If not 0, it gives the CFA in place of the next two. */
    int32_t cfa_offset;
    uint8_t cfa_register; /* May be CPU_NO_REGISTER. */
    uint8_t return_column;
    bool is_signal_frame;
    CfiColumn columns[CPU_REGISTER_LIMIT];
} CfiRow;

enum {
    CFI_REMEMBERED_LIMIT = 6,
};

typedef struct {
    CfiRow row;
    uint64_t start; /* The row holds for [start, end). */
    uint64_t end;

    /* Private. */
    const Cpu *cpu;
    const CfiFunction *function;
    Cursor cursor;
    CfiRow initial;
    CfiRow remembered[CFI_REMEMBERED_LIMIT];
    unsigned remembered_count;
} CfiProgram;

/* `function` must outlive the program. */
void cfi_program_init(CfiProgram *program, const Cpu *cpu, const CfiFunction *function);

/* Moves to the next row. Rows are never empty, and each starts where the last one ended. They stop
 * short of the function's end if its program is corrupt. */
bool cfi_program_next(CfiProgram *program);

Cursor cfi_row_expression(const CfiRow *row, int32_t operand);
