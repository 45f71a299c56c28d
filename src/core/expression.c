#include "core/expression.h"

#include <dwarf.h>

enum {
    DEPTH_LIMIT = 16,
    OPERATION_LIMIT = 256,
};

/* Like a cursor's, its failure is sticky. */
typedef struct {
    const UnwindState *state;
    Cursor whole;
    Cursor code;
    UnwindEnd end; /* If it fails. */
    unsigned depth;
    uint64_t stack[DEPTH_LIMIT];
} Machine;

static uint64_t fail(Machine *machine)
{
    cursor_fail(&machine->code);
    return 0;
}

static void push(Machine *machine, uint64_t value)
{
    if (machine->depth == DEPTH_LIMIT)
        fail(machine);
    else
        machine->stack[machine->depth++] = cpu_word(machine->state->cpu, value);
}

static uint64_t peek(Machine *machine, unsigned from_top)
{
    return from_top < machine->depth ? machine->stack[machine->depth - 1 - from_top]
                                     : fail(machine);
}

static uint64_t pop(Machine *machine)
{
    return machine->depth ? machine->stack[--machine->depth] : fail(machine);
}

static int64_t as_signed(const Machine *machine, uint64_t value)
{
    return machine->state->cpu->word_size == 4 ? (int32_t)value : (int64_t)value;
}

static uint64_t register_plus_offset(Machine *machine, uint64_t number)
{
    if (!unwind_state_knows(machine->state, number))
        return fail(machine);
    return machine->state->registers[number] + (uint64_t)cursor_sleb(&machine->code);
}

static uint64_t dereference(Machine *machine, unsigned size)
{
    uint64_t address = pop(machine);
    uint64_t value;
    if (machine->code.failed || (size != 4 && size != 8))
        return fail(machine);
    if (stack_window_read(&machine->state->window, address, size, &value))
        return value;
    machine->end = stack_window_miss(&machine->state->window, address);
    return fail(machine);
}

static uint64_t binary_operation(Machine *machine, uint8_t opcode)
{
    uint64_t right = pop(machine);
    uint64_t left = pop(machine);
    int64_t signed_right = as_signed(machine, right);
    int64_t signed_left = as_signed(machine, left);
    switch (opcode) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_div:
        if (signed_right == -1)
            return -left;
        return signed_right ? (uint64_t)(signed_left / signed_right) : fail(machine);
    case DW_OP_mod:
        return right ? left % right : fail(machine);
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return (uint64_t)(signed_left >> (right < 64 ? right : 63));
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_lt:
        return signed_left < signed_right;
    case DW_OP_le:
        return signed_left <= signed_right;
    case DW_OP_gt:
        return signed_left > signed_right;
    case DW_OP_ge:
        return signed_left >= signed_right;
    default:
        return fail(machine);
    }
}

static uint64_t read_constant(Cursor *code, uint8_t opcode)
{
    switch (opcode) {
    case DW_OP_const1u:
        return cursor_u8(code);
    case DW_OP_const1s:
        return (uint64_t)(int8_t)cursor_u8(code);
    case DW_OP_const2u:
        return cursor_u16(code);
    case DW_OP_const2s:
        return (uint64_t)(int16_t)cursor_u16(code);
    case DW_OP_const4u:
        return cursor_u32(code);
    case DW_OP_const4s:
        return (uint64_t)(int32_t)cursor_u32(code);
    case DW_OP_constu:
        return cursor_uleb(code);
    case DW_OP_consts:
        return (uint64_t)cursor_sleb(code);
    default:
        return cursor_u64(code);
    }
}

/* Runs an operation that pushes one value, and returns that. */
static uint64_t compute(Machine *machine, uint8_t opcode)
{
    Cursor *code = &machine->code;
    switch (opcode) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return (uint64_t)opcode - DW_OP_lit0;
    case DW_OP_const1u ... DW_OP_consts:
        return read_constant(code, opcode);
    case DW_OP_breg0 ... DW_OP_breg31:
        return register_plus_offset(machine, (uint64_t)opcode - DW_OP_breg0);
    case DW_OP_bregx:
        return register_plus_offset(machine, cursor_uleb(code));
    case DW_OP_dup:
        return peek(machine, 0);
    case DW_OP_over:
        return peek(machine, 1);
    case DW_OP_pick:
        return peek(machine, cursor_u8(code));
    case DW_OP_deref:
        return dereference(machine, machine->state->cpu->word_size);
    case DW_OP_deref_size:
        return dereference(machine, cursor_u8(code));
    case DW_OP_plus_uconst:
        return pop(machine) + cursor_uleb(code);
    case DW_OP_neg:
        return -pop(machine);
    case DW_OP_not:
        return ~pop(machine);
    case DW_OP_abs: {
        uint64_t value = pop(machine);
        return as_signed(machine, value) < 0 ? -value : value;
    }
    default:
        return binary_operation(machine, opcode);
    }
}

/* Moves the top value down, below the `count` others under it. */
static void sink(Machine *machine, unsigned count)
{
    if (machine->depth <= count) {
        fail(machine);
        return;
    }
    uint64_t *slot = &machine->stack[machine->depth - 1];
    uint64_t top = *slot;
    for (; count; count--, slot--)
        slot[0] = slot[-1];
    *slot = top;
}

static void branch(Machine *machine, bool is_taken)
{
    int16_t distance = (int16_t)cursor_u16(&machine->code);
    if (!is_taken || machine->code.failed)
        return;
    int64_t target = machine->code.at - machine->whole.at + distance;
    machine->code = machine->whole;
    cursor_bytes(&machine->code, (uint64_t)target);
}

static void run_operation(Machine *machine)
{
    uint8_t opcode = cursor_u8(&machine->code);
    switch (opcode) {
    case DW_OP_nop:
        break;
    case DW_OP_drop:
        pop(machine);
        break;
    case DW_OP_swap:
        sink(machine, 1);
        break;
    case DW_OP_rot:
        sink(machine, 2);
        break;
    case DW_OP_skip:
        branch(machine, true);
        break;
    case DW_OP_bra:
        branch(machine, pop(machine) != 0);
        break;
    default:
        push(machine, compute(machine, opcode));
    }
}

bool expression_evaluate(Cursor code, const UnwindState *state, const uint64_t *initial,
                         uint64_t *result, UnwindEnd *end)
{
    Machine machine = {.state = state, .whole = code, .code = code, .end = UNWIND_END_BAD_FRAME};
    if (initial)
        push(&machine, *initial);
    for (unsigned count = 0; cursor_remaining(&machine.code); count++) {
        if (count == OPERATION_LIMIT)
            fail(&machine);
        else
            run_operation(&machine);
    }
    *result = pop(&machine);
    if (machine.code.failed)
        *end = machine.end;
    return !machine.code.failed;
}
