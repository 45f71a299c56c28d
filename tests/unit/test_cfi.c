/* CFI written out by hand, sound and corrupt, run on small made-up stacks. */
#include "unit.h"

#include "core/expression.h"
#include "core/known_code.h"
#include "core/unwind_step.h"

#include <dwarf.h>
#include <glib.h>

enum {
    CODE = 0x1000,
    CODE_SIZE = 0x40,
    STACK = 0x70000,
    STACK_WORDS = 96,
    RETURN = 0x5000, /* Word N of the stack holds RETURN + N. */
    RBX = 3,
    RBP = 6,
    RSP = 7,
    RIP = 16,
};

typedef struct {
    const uint8_t *bytes;
    size_t size;
} Bytes;

#define BYTES(...) ((Bytes){(const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})})

typedef struct {
    UnwindState state;
    uint64_t words[STACK_WORDS];
} Thread;

static void thread_init(Thread *thread, const char *machine, uint64_t pc)
{
    const Cpu *cpu = cpu_find(machine);
    for (unsigned i = 0; i < STACK_WORDS; i++)
        thread->words[i] = RETURN + i;
    thread->state = (UnwindState){
        .cpu = cpu,
        .window = {(const uint8_t *)thread->words, STACK, sizeof thread->words},
        .known = register_bit(cpu->register_count) - 1,
    };
    thread->state.registers[cpu->stack_register] = STACK;
    thread->state.registers[cpu->pc_register] = pc;
}

static void append_entry(GByteArray *section, uint32_t id, Bytes head, Bytes program)
{
    uint32_t words[] = {(uint32_t)(sizeof id + head.size + program.size), id};
    g_byte_array_append(section, (const uint8_t *)words, sizeof words);
    g_byte_array_append(section, head.bytes, (unsigned)head.size);
    g_byte_array_append(section, program.bytes, (unsigned)program.size);
}

/* An .eh_frame for one function at CODE, which starts as the CPU's ABI says. */
static GByteArray *make_section(const Cpu *cpu, Bytes program)
{
    GByteArray *section = g_byte_array_new();
    if (cpu->link_register == CPU_NO_REGISTER)
        append_entry(section, 0, BYTES(1, 'z', 'R', 0, 1, 0x78, RIP, 1, DW_EH_PE_udata4),
                     BYTES(DW_CFA_def_cfa, RSP, 8, DW_CFA_offset + RIP, 1));
    else
        append_entry(section, 0,
                     BYTES(1, 'z', 'R', 0, 1, 0x78, cpu->link_register, 1, DW_EH_PE_udata4),
                     BYTES(DW_CFA_def_cfa, cpu->stack_register, 0));
    uint32_t head[] = {CODE, CODE_SIZE, 0};
    append_entry(section, section->len + 4, (Bytes){(const uint8_t *)head, 9}, program);
    return section;
}

/* Returns why the unwind ends, or UNWIND_END_UNKNOWN if it goes on. */
static UnwindEnd step_by_rule(const UnwindRule *rule, UnwindState *state)
{
    UnwindEnd end = UNWIND_END_UNKNOWN;
    return unwind_step(rule, state, &end) ? UNWIND_END_UNKNOWN : end;
}

static UnwindEnd step_in_section(const uint8_t *bytes, uint32_t size, UnwindState *state)
{
    /* An exact copy lets the sanitizer see any read past the end. */
    g_autofree uint8_t *copy = g_memdup2(bytes, size);
    CfiSection section = {.bytes = copy, .size = size, .word_size = 8};
    uint64_t pc = state->registers[state->cpu->pc_register] - state->is_return;
    uint32_t offset = 0;
    do {
        CfiFunction function;
        if (!cfi_parse_function(&section, offset, &function))
            continue;
        CfiProgram program;
        cfi_program_init(&program, state->cpu, &function);
        for (uint64_t covered = function.start; cfi_program_next(&program); covered = program.end) {
            assert_int_equal(program.start, covered);
            assert_true(program.start < program.end && program.end <= function.end);
            UnwindRule rule;
            unwind_rule_compile(state->cpu, &program.row, &rule);
            if (pc >= program.start && pc < program.end)
                return step_by_rule(&rule, state);
        }
    } while (cfi_skip_entry(&section, &offset));
    return UNWIND_END_NO_RULE;
}

static UnwindEnd step(Thread *thread, Bytes program)
{
    g_autoptr(GByteArray) section = make_section(thread->state.cpu, program);
    return step_in_section(section->data, section->len, &thread->state);
}

static UnwindEnd end_of(Bytes program)
{
    Thread thread;
    thread_init(&thread, "x86_64", CODE + 8);
    return step(&thread, program);
}

static void every_end_has_its_reason(void **state)
{
    assert_int_equal(end_of(BYTES(DW_CFA_nop)), UNWIND_END_UNKNOWN);
    assert_int_equal(end_of(BYTES(DW_CFA_undefined, RIP)), UNWIND_END_WHOLE);
    assert_int_equal(end_of(BYTES(DW_CFA_def_cfa_offset, 0x80, 0x20)), UNWIND_END_STACK_COPY);
    assert_int_equal(end_of(BYTES(DW_CFA_def_cfa_offset_sf, 2)), UNWIND_END_BAD_FRAME);
    assert_int_equal(end_of(BYTES(DW_CFA_def_cfa_register, 99)), UNWIND_END_BAD_FRAME);
    assert_int_equal(end_of(BYTES(DW_CFA_same_value, RIP)), UNWIND_END_BAD_FRAME);
    assert_int_equal(end_of(BYTES(DW_CFA_register, RIP, 99)), UNWIND_END_BAD_FRAME);
}

static void what_no_copy_could_hold_is_told_apart(void **state)
{
    /* OpenSSL's SHA-512 keeps its caller's stack pointer in the red zone. */
    assert_int_equal(end_of(BYTES(DW_CFA_def_cfa_expression, 5, DW_OP_breg7, 0x78, DW_OP_deref,
                                  DW_OP_plus_uconst, 8)),
                     UNWIND_END_NOT_COPIED);
    Thread thread;
    thread_init(&thread, "x86_64", CODE);
    thread.state.window.size = 0;
    assert_int_equal(step(&thread, BYTES(DW_CFA_nop)), UNWIND_END_NOT_COPIED);
}

static void a_corrupt_program_gives_no_row(void **state)
{
    const Bytes programs[] = {
        BYTES(0x3f),
        BYTES(DW_CFA_def_cfa, RSP),
        BYTES(DW_CFA_restore_state),
        BYTES(DW_CFA_def_cfa_expression, 9, DW_OP_lit0),
        BYTES(DW_CFA_def_cfa_offset, 0x88, 0x80, 0x80, 0x80, 0x10),
        BYTES(DW_CFA_set_loc, 0, 0, 0, 0),
        BYTES([0 ... CFI_REMEMBERED_LIMIT] = DW_CFA_remember_state),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++)
        assert_int_equal(end_of(programs[i]), UNWIND_END_NO_RULE);
    /* The rows before the damage stand. */
    assert_int_equal(end_of(BYTES(DW_CFA_advance_loc + 9, 0x3f)), UNWIND_END_UNKNOWN);
}

static void damaged_sections_are_survived(void **state)
{
    g_autoptr(GByteArray) sound =
        make_section(cpu_find("x86_64"),
                     BYTES(DW_CFA_advance_loc + 1, DW_CFA_def_cfa_offset, 16, DW_CFA_offset + RBP,
                           2, DW_CFA_remember_state, DW_CFA_advance_loc1, 3,
                           DW_CFA_def_cfa_expression, 5, DW_OP_breg7, 8, DW_OP_lit8, DW_OP_dup,
                           DW_OP_plus, DW_CFA_expression, RBX, 2, DW_OP_breg7, 0,
                           DW_CFA_advance_loc + 9, DW_CFA_restore_state, DW_CFA_register, RIP, 5));
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned ends[UNWIND_END_COUNT] = {0};
    for (int round = 0; round < 100000; round++) {
        g_autofree uint8_t *bytes = g_memdup2(sound->data, sound->len);
        for (int i = 0; i <= round % 4; i++)
            bytes[g_rand_int(random) % sound->len] = (uint8_t)(g_rand_int(random) >> round % 30);
        Thread thread;
        thread_init(&thread, round % 5 ? "x86_64" : "s390x", CODE + g_rand_int(random) % 16);
        uint32_t size = round % 16 ? sound->len : g_rand_int(random) % sound->len;
        UnwindEnd end = step_in_section(bytes, size, &thread.state);
        ends[end]++;
    }
    /* The damage reached every stage. */
    for (UnwindEnd end = 0; end <= UNWIND_END_BAD_FRAME; end++)
        assert_true(ends[end] > 0 || end == UNWIND_END_NO_OBJECT);
}

static void an_index_that_overruns_is_not_searched(void **state)
{
    struct {
        uint8_t encodings[4];
        uint32_t words[6];
    } header = {{1, DW_EH_PE_udata4, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4},
                {0x900, 2, 0x10, 0x118, 0x20, 0x140}};
    CfiSection section = {(const uint8_t *)&header, sizeof header, 0x800, 8};
    CfiIndex index;
    assert_true(cfi_index_parse(&section, &index));
    assert_int_equal(cfi_index_rank(&index, 0x81f), 1);
    assert_int_equal(cfi_index_entry(&index, 1), 0x40);
    header.words[1] = 3;
    assert_true(cfi_index_parse(&section, &index));
    assert_int_equal(index.count, 0);
}

static void a_popped_register_keeps_its_value(void **state)
{
    Thread thread;
    thread_init(&thread, "x86_64", CODE);
    thread.state.registers[RBP] = 42;
    assert_int_equal(step(&thread, BYTES(DW_CFA_offset + RBP, 2)), UNWIND_END_UNKNOWN);
    assert_true(unwind_state_knows(&thread.state, RBP));
    assert_int_equal(thread.state.registers[RBP], 42);
}

static void a_caller_must_be_further_up(void **state)
{
    Thread thread;
    thread_init(&thread, "x86_64", CODE + 1);
    thread.state.registers[RBX] = CODE + 1;
    Bytes empty_frame = BYTES(DW_CFA_def_cfa_offset, 0, DW_CFA_register, RIP, RBX);
    assert_int_equal(step(&thread, empty_frame), UNWIND_END_UNKNOWN);
    assert_int_equal(step(&thread, empty_frame), UNWIND_END_BAD_FRAME);
}

static void frame_pointers_are_checked(void **state)
{
    const UnwindRule rule = {.kind = UNWIND_RULE_FRAME_POINTER};
    const struct {
        uint64_t frame_pointer;
        UnwindEnd end;
    } cases[] = {
        {STACK + 16, UNWIND_END_UNKNOWN}, {STACK + 4096, UNWIND_END_STACK_COPY},
        {STACK + 17, UNWIND_END_NO_RULE}, {STACK - 16, UNWIND_END_NO_RULE},
        {1 << 30, UNWIND_END_NO_RULE},    {0, UNWIND_END_NO_RULE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Thread thread;
        thread_init(&thread, "x86_64", CODE);
        thread.state.registers[RBP] = cases[i].frame_pointer;
        assert_int_equal(step_by_rule(&rule, &thread.state), cases[i].end);
        if (cases[i].end == UNWIND_END_UNKNOWN) {
            assert_int_equal(thread.state.registers[RIP], RETURN + 3);
            assert_false(unwind_state_knows(&thread.state, RBX));
        }
    }
}

/* JIT code, whose frame record says nothing of the frame's size, was called by signed code. */
static void arm64_goes_from_a_frame_record_back_to_cfi(void **state)
{
    Thread thread;
    thread_init(&thread, "aarch64", 0x9000);
    thread.state.registers[29] = STACK;
    thread.words[0] = STACK + 80;
    thread.words[1] = CODE + 8;
    thread.words[11] = 0x002d000000000000 | RETURN;
    assert_int_equal(step_by_rule(&(UnwindRule){UNWIND_RULE_FRAME_POINTER}, &thread.state),
                     UNWIND_END_UNKNOWN);
    assert_int_equal(step(&thread, BYTES(DW_CFA_AARCH64_negate_ra_state, DW_CFA_def_cfa_offset, 48,
                                         DW_CFA_offset + 29, 6, DW_CFA_offset + 30, 5)),
                     UNWIND_END_UNKNOWN);
    assert_int_equal(thread.state.registers[32], RETURN);
    assert_int_equal(thread.state.registers[31], STACK + 128);
}

static void known_code_is_matched_whole_and_in_bounds(void **state)
{
    /* A lazy PLT stub whose displacement looks like a return instruction. */
    Bytes stub = BYTES(0xff, 0x25, 0xc3, 0, 0, 0, 0x68, 1, 0, 0, 0, 0xe9);
    g_autofree uint8_t *code = g_memdup2(stub.bytes, stub.size);
    const Cpu *cpu = cpu_find("x86_64");
    UnwindRule rule;
    assert_true(known_code_find_rule(cpu, code, stub.size, 6, false, &rule));
    assert_int_equal(rule.cfa_offset, 8);
    assert_true(known_code_find_rule(cpu, code, stub.size, 11, false, &rule));
    assert_int_equal(rule.cfa_offset, 16);
    assert_false(known_code_find_rule(cpu, code, stub.size - 1, 6, false, &rule));
    assert_false(known_code_find_rule(cpu, code + 1, stub.size - 1, 5, false, &rule));
    assert_false(known_code_find_rule(cpu, code, stub.size, 2, true, &rule));
}

static void an_arm64_function_without_a_frame_is_a_leaf(void **state)
{
    const struct {
        uint32_t instruction;
        bool is_leaf;
    } cases[] = {
        {0x8b2463e4, true},  /* add x4, sp, x4 */
        {0xf100041f, true},  /* cmp x0, #1 */
        {0xf240001f, true},  /* tst x0, #1 */
        {0xf9400020, true},  /* ldr x0, [x1] */
        {0x94000001, false}, /* bl */
        {0xd63f0020, false}, /* blr x1 */
        {0xd10043ff, false}, /* sub sp, sp, #16 */
        {0xcb2063ff, false}, /* sub sp, sp, x0 */
        {0x927cec1f, false}, /* and sp, x0, #-16 */
        {0xa9bf7bfd, false}, /* stp x29, x30, [sp, #-16]! */
        {0xf81f0ffe, false}, /* str x30, [sp, #-16]! */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        uint32_t code[] = {GUINT32_TO_LE(cases[i].instruction), GUINT32_TO_LE(0xd65f03c0)};
        UnwindRule rule;
        assert_int_equal(known_code_find_leaf_rule(cpu_find("aarch64"), (const uint8_t *)code,
                                                   sizeof code, &rule),
                         cases[i].is_leaf);
    }
}

static UnwindEnd evaluate(Bytes code, uint64_t *result)
{
    Thread thread;
    thread_init(&thread, "x86_64", CODE);
    UnwindEnd end = UNWIND_END_UNKNOWN;
    expression_evaluate(cursor_make(code.bytes, code.size, false), &thread.state, NULL, result,
                        &end);
    return end;
}

static void expressions_compute(void **state)
{
    const struct {
        Bytes code;
        int64_t result;
    } cases[] = {
        {BYTES(DW_OP_breg7, 16, DW_OP_deref, DW_OP_plus_uconst, 3), RETURN + 5},
        {BYTES(DW_OP_const1s, 0xf7, DW_OP_lit2, DW_OP_div), -4},
        {BYTES(DW_OP_consts, 0x70, DW_OP_lit2, DW_OP_shra, DW_OP_abs), 4},
        {BYTES(DW_OP_lit1, DW_OP_lit5, DW_OP_swap, DW_OP_minus), 4},
        {BYTES(DW_OP_lit1, DW_OP_lit2, DW_OP_lit7, DW_OP_rot, DW_OP_drop, DW_OP_minus), 6},
        {BYTES(DW_OP_lit9, DW_OP_lit1, DW_OP_lit2, DW_OP_pick, 2, DW_OP_over, DW_OP_mod), 1},
        {BYTES(DW_OP_lit1, DW_OP_neg, DW_OP_lit0, DW_OP_lt), 1},
        {BYTES(DW_OP_lit1, DW_OP_const1u, 200, DW_OP_shl), 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        uint64_t result;
        assert_int_equal(evaluate(cases[i].code, &result), UNWIND_END_UNKNOWN);
        assert_int_equal(result, cases[i].result);
    }
}

static void bad_expressions_fail(void **state)
{
    const uint8_t back = HOST_IS_BIG_ENDIAN ? 0xff : 0xfd;
    const Bytes codes[] = {
        BYTES(DW_OP_plus),
        BYTES(DW_OP_lit1, DW_OP_lit0, DW_OP_div),
        BYTES(DW_OP_lit1, DW_OP_skip, back, back ^ 2),
        BYTES(DW_OP_lit1, DW_OP_skip, 9, 9),
        BYTES([0 ... 40] = DW_OP_lit1),
        BYTES(DW_OP_breg31, 0),
        BYTES(DW_OP_lit1, DW_OP_lit1, DW_OP_call_ref),
    };
    uint64_t result;
    for (size_t i = 0; i < G_N_ELEMENTS(codes); i++)
        assert_int_equal(evaluate(codes[i], &result), UNWIND_END_BAD_FRAME);
    assert_int_equal(evaluate(BYTES(DW_OP_lit8, DW_OP_deref), &result), UNWIND_END_STACK_COPY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_end_has_its_reason),
        cmocka_unit_test(what_no_copy_could_hold_is_told_apart),
        cmocka_unit_test(a_corrupt_program_gives_no_row),
        cmocka_unit_test(damaged_sections_are_survived),
        cmocka_unit_test(an_index_that_overruns_is_not_searched),
        cmocka_unit_test(a_popped_register_keeps_its_value),
        cmocka_unit_test(a_caller_must_be_further_up),
        cmocka_unit_test(frame_pointers_are_checked),
        cmocka_unit_test(arm64_goes_from_a_frame_record_back_to_cfi),
        cmocka_unit_test(known_code_is_matched_whole_and_in_bounds),
        cmocka_unit_test(an_arm64_function_without_a_frame_is_a_leaf),
        cmocka_unit_test(expressions_compute),
        cmocka_unit_test(bad_expressions_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
