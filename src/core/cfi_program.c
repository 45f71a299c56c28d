#include "core/cfi_program.h"

#include <dwarf.h>

enum {
    /* Three instructions keep their first operand in the low bits of the opcode. */
    PACKED_OPERAND = 0x3f,
};

typedef enum {
    OPERAND_INVALID,
    OPERAND_NONE,
    OPERAND_UNSIGNED,
    OPERAND_FACTORED,
    OPERAND_FACTORED_SIGNED,
    OPERAND_FACTORED_NEGATED,
    OPERAND_REGISTER,
    OPERAND_EXPRESSION,
} OperandForm;

/* The instructions that take a register and set its column. */
static const struct {
    CfiColumnKind kind;
    OperandForm form;
} column_instructions[PACKED_OPERAND + 1] = {
    [DW_CFA_same_value] = {CFI_SAME, OPERAND_NONE},
    [DW_CFA_undefined] = {CFI_UNDEFINED, OPERAND_NONE},
    [DW_CFA_offset_extended] = {CFI_AT_OFFSET, OPERAND_FACTORED},
    [DW_CFA_offset_extended_sf] = {CFI_AT_OFFSET, OPERAND_FACTORED_SIGNED},
    [DW_CFA_GNU_negative_offset_extended] = {CFI_AT_OFFSET, OPERAND_FACTORED_NEGATED},
    [DW_CFA_val_offset] = {CFI_IS_OFFSET, OPERAND_FACTORED},
    [DW_CFA_val_offset_sf] = {CFI_IS_OFFSET, OPERAND_FACTORED_SIGNED},
    [DW_CFA_register] = {CFI_IN_REGISTER, OPERAND_REGISTER},
    [DW_CFA_expression] = {CFI_AT_EXPRESSION, OPERAND_EXPRESSION},
    [DW_CFA_val_expression] = {CFI_IS_EXPRESSION, OPERAND_EXPRESSION},
};

static uint8_t read_register(CfiProgram *program)
{
    uint64_t number = cursor_uleb(&program->cursor);
    return number < program->cpu->register_count ? (uint8_t)number : CPU_NO_REGISTER;
}

static uint64_t read_wide_operand(CfiProgram *program, OperandForm form)
{
    Cursor *cursor = &program->cursor;
    uint64_t factor = (uint64_t)program->function->data_alignment;
    uint64_t offset = (uint64_t)(cursor->at - program->row.section->bytes);
    switch (form) {
    case OPERAND_NONE:
        return 0;
    case OPERAND_UNSIGNED:
        return cursor_uleb(cursor);
    case OPERAND_FACTORED:
        return cursor_uleb(cursor) * factor;
    case OPERAND_FACTORED_SIGNED:
        return (uint64_t)cursor_sleb(cursor) * factor;
    case OPERAND_FACTORED_NEGATED:
        return -cursor_uleb(cursor) * factor;
    case OPERAND_REGISTER:
        return read_register(program);
    case OPERAND_EXPRESSION:
        cursor_bytes(cursor, cursor_uleb(cursor));
        return offset;
    default:
        cursor_fail(cursor);
        return 0;
    }
}

static int32_t read_operand(CfiProgram *program, OperandForm form)
{
    int64_t operand = (int64_t)read_wide_operand(program, form);
    if (operand != (int32_t)operand)
        cursor_fail(&program->cursor);
    return (int32_t)operand;
}

static void set_column(CfiProgram *program, uint8_t number, uint8_t opcode)
{
    int32_t operand = read_operand(program, column_instructions[opcode].form);
    if (number < program->cpu->register_count)
        program->row.columns[number] = (CfiColumn){column_instructions[opcode].kind, operand};
}

static void restore_column(CfiProgram *program, uint8_t number)
{
    if (number < program->cpu->register_count)
        program->row.columns[number] = program->initial.columns[number];
}

/* These three return false if the opcode is not one of theirs. */
static bool run_cfa_instruction(CfiProgram *program, uint8_t opcode)
{
    CfiRow *row = &program->row;
    if (opcode == DW_CFA_def_cfa_expression) {
        row->cfa_expression = read_operand(program, OPERAND_EXPRESSION);
        return true;
    }
    bool is_signed = opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf;
    bool sets_both = opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf;
    bool sets_register = sets_both || opcode == DW_CFA_def_cfa_register;
    bool sets_offset = sets_both || is_signed || opcode == DW_CFA_def_cfa_offset;
    if (sets_register) {
        row->cfa_register = read_register(program);
        row->cfa_expression = 0;
    }
    if (sets_offset)
        row->cfa_offset =
            read_operand(program, is_signed ? OPERAND_FACTORED_SIGNED : OPERAND_UNSIGNED);
    return sets_register || sets_offset;
}

static bool run_state_instruction(CfiProgram *program, uint8_t opcode)
{
    switch (opcode) {
    case DW_CFA_remember_state:
        if (program->remembered_count == CFI_REMEMBERED_LIMIT)
            cursor_fail(&program->cursor);
        else
            program->remembered[program->remembered_count++] = program->row;
        return true;
    case DW_CFA_restore_state:
        if (program->remembered_count == 0)
            cursor_fail(&program->cursor);
        else
            program->row = program->remembered[--program->remembered_count];
        return true;
    case DW_CFA_restore_extended:
        restore_column(program, read_register(program));
        return true;
    case DW_CFA_GNU_args_size:
        cursor_uleb(&program->cursor);
        return true;
    case DW_CFA_AARCH64_negate_ra_state: /* A signature is stripped whether it is there or not. */
    case DW_CFA_nop:
        return true;
    default:
        return false;
    }
}

static void advance(CfiProgram *program, uint64_t steps)
{
    uint64_t distance;
    if (__builtin_mul_overflow(steps, program->function->code_alignment, &distance) ||
        __builtin_add_overflow(program->end, distance, &program->end))
        cursor_fail(&program->cursor);
}

static bool run_location_instruction(CfiProgram *program, uint8_t opcode)
{
    Cursor *cursor = &program->cursor;
    switch (opcode) {
    case DW_CFA_advance_loc1:
        advance(program, cursor_u8(cursor));
        return true;
    case DW_CFA_advance_loc2:
        advance(program, cursor_u16(cursor));
        return true;
    case DW_CFA_advance_loc4:
        advance(program, cursor_u32(cursor));
        return true;
    case DW_CFA_set_loc:
        program->end =
            cfi_read_address(program->row.section, cursor, program->function->address_encoding);
        if (program->end < program->start)
            cursor_fail(cursor);
        return true;
    default:
        return false;
    }
}

static void run_instruction(CfiProgram *program)
{
    uint8_t opcode = cursor_u8(&program->cursor);
    uint8_t packed = opcode & PACKED_OPERAND;
    switch (opcode - packed) {
    case DW_CFA_advance_loc:
        advance(program, packed);
        break;
    case DW_CFA_offset:
        set_column(program, packed, DW_CFA_offset_extended);
        break;
    case DW_CFA_restore:
        restore_column(program, packed);
        break;
    default:
        /* The table refuses an opcode that it does not list. */
        if (!run_cfa_instruction(program, opcode) && !run_state_instruction(program, opcode) &&
            !run_location_instruction(program, opcode))
            set_column(program, read_register(program), packed);
    }
}

static void run_until_location_moves(CfiProgram *program)
{
    while (program->end == program->start && cursor_remaining(&program->cursor))
        run_instruction(program);
}

void cfi_program_init(CfiProgram *program, const Cpu *cpu, const CfiFunction *function)
{
    program->cpu = cpu;
    program->function = function;
    program->start = function->start;
    program->end = function->start;
    program->remembered_count = 0;
    program->row = (CfiRow){
        .section = function->section,
        .cfa_register = CPU_NO_REGISTER,
        .return_column = (uint8_t)function->return_column,
        .is_signal_frame = function->is_signal_frame,
    };
    program->initial = program->row;
    program->cursor = function->common_program;
    run_until_location_moves(program);
    program->initial = program->row;

    bool is_sound = !program->cursor.failed && program->end == program->start &&
                    function->return_column < cpu->register_count;
    program->cursor = function->program;
    if (!is_sound)
        cursor_fail(&program->cursor);
}

bool cfi_program_next(CfiProgram *program)
{
    uint64_t function_end = program->function->end;
    if (program->cursor.failed || program->end == function_end)
        return false;
    program->start = program->end;
    run_until_location_moves(program);
    if (program->end == program->start || program->end > function_end)
        program->end = function_end;
    return !program->cursor.failed;
}

Cursor cfi_row_expression(const CfiRow *row, int32_t operand)
{
    Cursor cursor = cursor_make(row->section->bytes, row->section->size, row->section->swap);
    cursor_bytes(&cursor, (uint32_t)operand);
    return cursor_slice(&cursor, cursor_uleb(&cursor));
}
