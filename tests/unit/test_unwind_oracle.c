/* The step function against libdw, at every row of real libraries, on made-up registers and memory.
 */
#include "unit.h"

#include "base/table.h"
#include "core/unwind_step.h"
#include "object/unwind_table.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>
#include <gnu/lib-names.h>
#include <inttypes.h>
#include <link.h>
#include <unistd.h>

/* The stack pointer is a megabyte into the memory. Other registers point above it, and the memory's
 * words above them, so that whatever a rule follows leads further up the stack. */
enum {
    MEGABYTE = 1 << 20,
    MEMORY_START = 0x10000000,
    MEMORY_SIZE = 6 * MEGABYTE,
};

typedef struct {
    UnwindTable *table;
    UnwindState callee;
    unsigned rows;
    unsigned general_rows;
} Comparison;

static UnwindState make_up_state(const Cpu *cpu, bool swap, uint8_t *memory)
{
    for (uint32_t offset = 0; offset < MEMORY_SIZE; offset += cpu->word_size) {
        uint64_t word = MEMORY_START + 3 * MEGABYTE + hash_u64(offset) % MEGABYTE;
        for (unsigned i = 0; i < cpu->word_size; i++, word >>= 8)
            memory[offset + (swap != HOST_IS_BIG_ENDIAN ? cpu->word_size - 1 - i : i)] = word & 255;
    }
    UnwindState state = {
        .cpu = cpu,
        .window = {memory, MEMORY_START, MEMORY_SIZE, swap},
        .known = register_bit(cpu->register_count) - 1,
    };
    for (unsigned i = 0; i < cpu->register_count; i++)
        state.registers[i] = MEMORY_START + 2 * MEGABYTE + i * 0x1010;
    state.registers[cpu->stack_register] = MEMORY_START + MEGABYTE;
    return state;
}

static uint64_t load(const UnwindState *state, uint64_t address)
{
    uint64_t value = 0;
    assert_true(stack_window_read(&state->window, cpu_word(state->cpu, address),
                                  state->cpu->word_size, &value));
    return value;
}

static uint64_t combine(uint8_t operation, uint64_t left, uint64_t right)
{
    switch (operation) {
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_and:
        return left & right;
    case DW_OP_shl:
        return left << right;
    default:
        assert_int_equal(operation, DW_OP_ge);
        return left >= right;
    }
}

/* The value that libdw's operations give, or else the one that they locate. */
static uint64_t evaluate(const Dwarf_Op *operations, size_t count, const UnwindState *state,
                         uint64_t cfa, bool is_value)
{
    uint64_t stack[32] = {0};
    uint64_t *top = stack;
    for (const Dwarf_Op *op = operations; op < operations + count; op++) {
        if (op->atom == DW_OP_regx)
            return state->registers[op->number];
        if (op->atom == DW_OP_stack_value)
            is_value = true;
        else if (op->atom == DW_OP_call_frame_cfa)
            *++top = cfa;
        else if (op->atom == DW_OP_bregx)
            *++top = state->registers[op->number] + op->number2;
        else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
            *++top = state->registers[op->atom - DW_OP_breg0] + op->number;
        else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
            *++top = op->atom - DW_OP_lit0;
        else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
            *++top = op->number;
        else if (op->atom == DW_OP_plus_uconst)
            *top += op->number;
        else if (op->atom == DW_OP_deref)
            *top = load(state, *top);
        else if (top--, op->atom != DW_OP_drop)
            *top = combine(op->atom, top[0], top[1]);
    }
    return is_value ? cpu_word(state->cpu, *top) : load(state, *top);
}

typedef enum {
    RECOVERED,
    SAME,
    UNDEFINED,
} Answer;

static Answer ask_libdw(Dwarf_Frame *frame, int number, const UnwindState *state, uint64_t cfa,
                        uint64_t *value)
{
    Dwarf_Op room[3];
    Dwarf_Op *operations;
    size_t count;
    assert_int_equal(dwarf_frame_register(frame, number, room, &operations, &count), 0);
    *value = count ? evaluate(operations, count, state, cfa, false) : state->registers[number];
    return count ? RECOVERED : operations ? UNDEFINED : SAME;
}

static void expect_register(const UnwindState *caller, unsigned number, uint64_t value, uint64_t pc)
{
    if (!unwind_state_knows(caller, number) || caller->registers[number] != value)
        fail_msg("at %#" PRIx64 ", register %u is %#" PRIx64 " and libdw says %#" PRIx64, pc,
                 number, caller->registers[number], value);
}

static void compare_at(Comparison *comparison, Dwarf_Frame *frame, uint64_t pc, uint64_t offset)
{
    UnwindState callee = comparison->callee;
    const Cpu *cpu = callee.cpu;
    callee.registers[cpu->pc_register] = pc;
    const UnwindRule *rule = unwind_table_find_rule(comparison->table, offset, false);
    assert_non_null(rule);
    comparison->rows++;
    comparison->general_rows += rule->kind == UNWIND_RULE_GENERAL;
    UnwindState caller = callee;
    UnwindEnd end = UNWIND_END_UNKNOWN;
    bool stepped = unwind_step(rule, &caller, &end);

    bool is_signal_frame;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
    Dwarf_Op *operations;
    size_t count;
    assert_int_equal(dwarf_frame_cfa(frame, &operations, &count), 0);
    uint64_t cfa = evaluate(operations, count, &callee, 0, true);
    uint64_t value;
    /* libdw calls a register undefined if neither the CFI nor the ABI preserves it, which is also
     * true of one that only holds a return address. */
    if (ask_libdw(frame, return_column, &callee, cfa, &value) == UNDEFINED &&
        (return_column == cpu->pc_register || return_column == cpu->link_register)) {
        assert_int_equal(end, UNWIND_END_WHOLE);
        return;
    }
    uint64_t stack;
    if (ask_libdw(frame, cpu->stack_register, &callee, cfa, &stack) != RECOVERED)
        stack = cfa - cpu->cfa_bias;
    if (stack < callee.registers[cpu->stack_register]) {
        assert_int_equal(end, UNWIND_END_BAD_FRAME);
        return;
    }
    if (!stepped)
        fail_msg("at %#" PRIx64 ", the unwind ended with %d", pc, end);
    assert_int_equal(caller.is_return, !is_signal_frame);
    expect_register(&caller, cpu->pc_register, value, pc);
    expect_register(&caller, cpu->stack_register, stack, pc);
    for (int number = 0; number < cpu->register_count; number++) {
        if (number == return_column || number == cpu->pc_register ||
            number == cpu->stack_register || number == cpu->link_register)
            continue;
        if (ask_libdw(frame, number, &callee, cfa, &value) != UNDEFINED ||
            unwind_state_knows(&caller, (unsigned)number))
            expect_register(&caller, (unsigned)number, value, pc);
    }
}

static void compare_segment(Comparison *comparison, Dwarf_CFI *cfi, const GElf_Phdr *segment)
{
    uint64_t bias = segment->p_vaddr - segment->p_offset;
    for (uint64_t pc = segment->p_vaddr; pc < segment->p_vaddr + segment->p_filesz;) {
        g_autofree Dwarf_Frame *frame = NULL;
        uint64_t start;
        uint64_t end;
        bool is_covered = dwarf_cfi_addrframe(cfi, pc, &frame) == 0;
        assert_int_equal(unwind_table_function_bounds(comparison->table, pc, &start, &end),
                         is_covered);
        if (!is_covered) {
            pc++;
            continue;
        }
        uint64_t row_end;
        dwarf_frame_info(frame, NULL, &row_end, NULL);
        row_end = MIN(row_end, end);
        Dwarf_Op *operations;
        size_t count = 0;
        dwarf_frame_cfa(frame, &operations, &count);
        /* Both ends of a row, and all of one whose expression may depend on the place. */
        for (; pc<row_end; pc = count> 1 ? pc + 1 : MAX(pc + 1, row_end - 1))
            compare_at(comparison, frame, pc, pc - bias);
    }
}

static void compare_file(const char *path, unsigned least_rows)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    assert_true(descriptor >= 0);
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
    assert_non_null(cfi);
    Comparison comparison = {.table = unwind_table_new(elf, NULL, NULL, NULL)};
    const Cpu *cpu = unwind_table_cpu(comparison.table);
    assert_non_null(cpu);
    bool swap = (elf_getident(elf, NULL)[EI_DATA] == ELFDATA2MSB) != HOST_IS_BIG_ENDIAN;
    g_autofree uint8_t *memory = g_malloc(MEMORY_SIZE);
    comparison.callee = make_up_state(cpu, swap, memory);

    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
            compare_segment(&comparison, cfi, &segment);
    }
    print_message("# %s: %u places, %u interpreted\n", path, comparison.rows,
                  comparison.general_rows);
    assert_true(comparison.rows >= least_rows);
    /* Only s390x, with its registers parked in others, often needs more than a compact rule. */
    if (cpu->elf_machine != EM_S390)
        assert_true(comparison.general_rows < comparison.rows / 50);
    unwind_table_free(comparison.table);
    dwarf_cfi_end(cfi);
    elf_end(elf);
    close(descriptor);
}

static void agrees_on_a_native_library(void **state)
{
    void *library = dlopen(*state, RTLD_LAZY | RTLD_NODELETE);
    struct link_map *map = NULL;
    assert_non_null(library);
    assert_int_equal(dlinfo(library, RTLD_DI_LINKMAP, &map), 0);
    compare_file(map->l_name, 1000);
    dlclose(library);
}

static void agrees_on_a_foreign_library(void **state)
{
    if (access(*state, R_OK) != 0) {
        print_message("# %s is not installed\n", (const char *)*state);
        skip();
    }
    compare_file(*state, 10000);
}

int main(void)
{
    elf_version(EV_CURRENT);
    const struct CMUnitTest tests[] = {
        {"libc", agrees_on_a_native_library, .initial_state = LIBC_SO},
        {"libstdc++", agrees_on_a_native_library, .initial_state = "libstdc++.so.6"},
        {"loader", agrees_on_a_native_library, .initial_state = LD_SO},
        {"i386 libc", agrees_on_a_foreign_library,
         .initial_state = "/usr/i686-linux-gnu/lib/libc.so.6"},
        {"arm64 libc", agrees_on_a_foreign_library,
         .initial_state = "/usr/aarch64-linux-gnu/lib/libc.so.6"},
        {"s390x libc", agrees_on_a_foreign_library,
         .initial_state = "/usr/s390x-linux-gnu/lib/libc.so.6"},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
