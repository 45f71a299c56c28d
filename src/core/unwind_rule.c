#include "core/unwind_rule.h"

#include <dwarf.h>

typedef struct {
    uint8_t number;
    int32_t offset;
} RegisterOffset;

/* These two consume what they match. */
static bool match_operation(Cursor *code, uint8_t opcode)
{
    return cursor_remaining(code) && *code->at == opcode && cursor_u8(code);
}

static bool match_register_offset(Cursor *code, RegisterOffset *place)
{
    uint8_t opcode = cursor_u8(code);
    int64_t offset = cursor_sleb(code);
    *place = (RegisterOffset){(uint8_t)(opcode - DW_OP_breg0), (int32_t)offset};
    return !code->failed && opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31 &&
           offset == place->offset;
}

/* "Add a word if (pc & 15) >= threshold", with which bfd and gold cover a whole PLT. */
static bool match_plt_test(const Cpu *cpu, Cursor *code, uint8_t *threshold)
{
    RegisterOffset pc;
    if (!match_register_offset(code, &pc) || pc.number != cpu->pc_register || pc.offset != 0 ||
        !match_operation(code, DW_OP_lit15) || !match_operation(code, DW_OP_and))
        return false;
    *threshold = (uint8_t)(cursor_u8(code) - DW_OP_lit0);
    return *threshold < UNWIND_PLT_STUB_SIZE && match_operation(code, DW_OP_ge) &&
           match_operation(code, cpu->word_size == 8 ? DW_OP_lit3 : DW_OP_lit2) &&
           match_operation(code, DW_OP_shl) && match_operation(code, DW_OP_plus);
}

static bool compile_cfa(const Cpu *cpu, const CfiRow *row, UnwindRule *rule)
{
    RegisterOffset base = {row->cfa_register, row->cfa_offset};
    rule->kind = UNWIND_RULE_OFFSET;
    if (row->cfa_expression) {
        Cursor code = cfi_row_expression(row, row->cfa_expression);
        if (!match_register_offset(&code, &base))
            return false;
        if (match_operation(&code, DW_OP_deref)) {
            rule->kind = UNWIND_RULE_INDIRECT;
        } else if (cursor_remaining(&code)) {
            rule->kind = UNWIND_RULE_PLT;
            if (!match_plt_test(cpu, &code, &rule->plt_threshold))
                return false;
        }
        if (cursor_remaining(&code))
            return false;
    }
    rule->cfa_register = base.number;
    rule->cfa_offset = base.offset;
    return true;
}

/* Whether a column says that its register is stored at an offset from register `base`. */
static bool is_stored_by(const CfiRow *row, CfiColumn column, uint8_t base, int32_t *offset)
{
    if (column.kind != CFI_AT_EXPRESSION)
        return false;
    Cursor code = cfi_row_expression(row, column.operand);
    RegisterOffset place;
    bool matches = match_register_offset(&code, &place);
    *offset = place.offset;
    return matches && place.number == base && !cursor_remaining(&code);
}

static bool compile_return_address(const Cpu *cpu, const CfiRow *row, UnwindRule *rule)
{
    CfiColumn column = row->columns[row->return_column];
    if (column.kind == CFI_AT_OFFSET) {
        rule->return_register = CPU_NO_REGISTER;
        rule->return_offset = (int16_t)column.operand;
        return rule->return_offset == column.operand;
    }
    rule->return_register = column.kind == CFI_SAME ? row->return_column : (uint8_t)column.operand;
    return (column.kind == CFI_SAME || column.kind == CFI_IN_REGISTER) &&
           rule->return_register < cpu->register_count && rule->return_register != cpu->pc_register;
}

static bool compile_slots(const Cpu *cpu, const CfiRow *row, UnwindRule *rule)
{
    unsigned count = 0;
    for (unsigned number = 0; number < cpu->register_count; number++) {
        CfiColumn column = row->columns[number];
        if (column.kind == CFI_SAME || number == row->return_column || number == cpu->pc_register)
            continue;
        int32_t offset = column.operand;
        bool follows_frame = column.kind != CFI_AT_OFFSET;
        if (follows_frame && !is_stored_by(row, column, cpu->frame_register, &offset))
            return false;
        if (count == UNWIND_RULE_SLOTS || offset != (int16_t)offset ||
            (count > 0 && follows_frame != rule->slots_follow_frame_register))
            return false;
        rule->slots_follow_frame_register = follows_frame;
        rule->saved |= UINT32_C(1) << number;
        rule->slots[count++] = (int16_t)offset;
    }
    return true;
}

/* Whether the row spells out the kernel's signal context, as libc's trampolines do. */
static bool compile_signal_context(const Cpu *cpu, const CfiRow *row, UnwindRule *rule)
{
    if (rule->kind != UNWIND_RULE_INDIRECT || row->return_column != cpu->pc_register)
        return false;
    int64_t context =
        rule->cfa_offset - (int64_t)cpu->context_slots[cpu->stack_register] * cpu->word_size;
    for (unsigned number = 0; number < cpu->register_count; number++) {
        if (number == cpu->stack_register && row->columns[number].kind == CFI_SAME)
            continue;
        int32_t offset;
        if (!is_stored_by(row, row->columns[number], rule->cfa_register, &offset) ||
            offset != context + (int64_t)cpu->context_slots[number] * cpu->word_size)
            return false;
    }
    rule->kind = UNWIND_RULE_SIGNAL;
    rule->cfa_offset = (int32_t)context;
    return true;
}

static uint8_t find_span(const Cpu *cpu, const UnwindRule *rule)
{
    if (cpu->word_size != 8 || rule->return_register != CPU_NO_REGISTER ||
        rule->slots_follow_frame_register || cpu->cfa_bias != 0 ||
        (rule->saved >> cpu->stack_register & 1))
        return 0;
    int lowest = rule->return_offset;
    int highest = rule->return_offset;
    unsigned count = 0;
    for (uint32_t saved = rule->saved; saved; saved &= saved - 1) {
        int offset = rule->slots[count++];
        lowest = offset < lowest ? offset : lowest;
        highest = offset > highest ? offset : highest;
    }
    int words = (7 - lowest) / 8;
    return highest <= -8 && words <= UINT8_MAX ? (uint8_t)words : 0;
}

static bool compile(const Cpu *cpu, const CfiRow *row, UnwindRule *rule)
{
    if (row->columns[row->return_column].kind == CFI_UNDEFINED) {
        rule->kind = UNWIND_RULE_OUTERMOST;
        return true;
    }
    if (!compile_cfa(cpu, row, rule))
        return false;
    if (row->is_signal_frame)
        return compile_signal_context(cpu, row, rule);
    if (!compile_return_address(cpu, row, rule) || !compile_slots(cpu, row, rule))
        return false;
    if (rule->kind == UNWIND_RULE_OFFSET && rule->cfa_register < cpu->register_count)
        rule->span = find_span(cpu, rule);
    return true;
}

void unwind_rule_compile(const Cpu *cpu, const CfiRow *row, UnwindRule *rule)
{
    *rule = (UnwindRule){0};
    if (!compile(cpu, row, rule)) {
        *rule = (UnwindRule){.kind = UNWIND_RULE_GENERAL};
        rule->row = row;
    }
    rule->is_signal_frame = row->is_signal_frame;
}
