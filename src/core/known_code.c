#include "core/known_code.h"

#include <elf.h>

/* A pattern is instructions in hexadecimal, in the order of their bytes, with a space after each
 * and a dot for any digit. Marks before an instruction say how the frame differs, when it is
 * reached, from that at the instruction before:
 *
 *     +  one more word has been pushed        ^  the same, and it is the frame pointer
 *     -  one word fewer
 *
 * The first pattern that matches wins, so one that contains another comes before it. */
typedef struct {
    const char *pattern;
    UnwindRuleKind kind;    /* Left out for UNWIND_RULE_OFFSET. */
    int16_t context_offset; /* For a signal trampoline: from the stack pointer. */
} KnownCode;

#define ANY32 "........"

static const KnownCode x86_64_code[] = {
    /* The head of a PLT, entered with a relocation's index pushed: mold's, then the others'. */
    {"f30f1efa 4153 +ff35" ANY32 " +ff25" ANY32},
    {"+ff35" ANY32 " +ff25" ANY32},
    {"+ff35" ANY32 " +f2ff25" ANY32},
    /* Its stubs: lazy, lazy with branch tracking, mold's, and bound at once. */
    {"ff25" ANY32 " 68" ANY32 " +e9"},
    {"f30f1efa 68" ANY32 " +e9"},
    {"f30f1efa 68" ANY32 " +f2e9"},
    {"f30f1efa 41bb" ANY32 " ff25"},
    {"f30f1efa ff25"},
    {"f30f1efa f2ff25"},
    {"ff25" ANY32 "6690"},
    /* _init and _fini. */
    {"4883ec08 +48...." ANY32 " 4885c0 7402 ffd0 4883c408 -c3"},
    {"4883ec08 +4883c408 -c3"},
    {"f30f1efa 4883ec08"},
    /* deregister_tm_clones, register_tm_clones and __do_global_dtors_aux, first as
     * position-independent code; then frame_dummy. */
    {"488d3d" ANY32 " 488d05" ANY32 " 4839f8 74.. 48...." ANY32 " 4885c0 74.. ffe0"},
    {"488d3d" ANY32 " 488d35" ANY32 " 4829fe 4889f0 48c1ee3f 48c1f803 4801c6 48d1fe 74.."},
    {"f30f1efa 803d" ANY32 "00 75.. 55 ^48833d" ANY32 "00 4889e5 740c 488b3d" ANY32 " e8" ANY32
     " e8" ANY32 " c605" ANY32 "01 5d -c3"},
    {"b8" ANY32 " 483d" ANY32 " 74.. b8" ANY32 " 4885c0 74.. bf" ANY32 " ffe0"},
    {"be" ANY32 " 4881ee" ANY32 " 4889f0 48c1ee3f 48c1f803 4801c6 48d1fe 74.."},
    {"f30f1efa 803d" ANY32 "00 75.. 55 ^4889e5 e8" ANY32 " c605" ANY32 "01 5d -c3"},
    {"f30f1efa e9"},
    {"f30f1efa eb"},
    /* The last two as static programs have them. */
    {"f30f1efa 803d" ANY32 "00 75.. 55 ^4889e5 e8" ANY32 " b8" ANY32 " 4885c0 740a bf" ANY32
     " e8" ANY32 " c605" ANY32 "01 5d -c3"},
    {"f30f1efa b8" ANY32 " 4885c0 74.. 55 ^be" ANY32 " bf" ANY32 " 4889e5 e8" ANY32 " 5d -e9"},
    /* clone and clone3, which two threads come out of. */
    {"0f05 4885c0 7c.. 7401 c331ed", UNWIND_RULE_CLONE},
    /* rt_sigreturn. */
    {"48c7c00f000000 0f05", UNWIND_RULE_SIGNAL, 40},
    /* The ends of any function, where the frame pointer is still or again its caller's. */
    {"f30f1efa 55 ^4889e5"},
    {"55 ^4889e5"},
    {"c3"},
    {NULL},
};

static const KnownCode i386_code[] = {
    /* The head of a PLT and its stubs: absolute, then relative to ebx. */
    {"+ff35" ANY32 " +ff25" ANY32},
    {"+ffb304000000 +ffa308000000"},
    {"ff25" ANY32 " 68" ANY32 " +e9"},
    {"ffa3" ANY32 " 68" ANY32 " +e9"},
    {"ff25" ANY32 "6690"},
    {"ffa3" ANY32 "6690"},
    /* The same from mold. */
    {"f30f1efb 51 +b9" ANY32 " ff31 +ff6104"},
    {"f30f1efb 51 +8d8b" ANY32 " ff31 +ff6104"},
    {"f30f1efb b9" ANY32 " ff25"},
    {"f30f1efb b9" ANY32 " ffa3"},
    {"f30f1efb ff25"},
    {"f30f1efb ffa3"},
    /* _init, _fini, and the thunks that fetch the program counter. */
    {"53 +83ec08 ++e8" ANY32 " 81c3" ANY32 " 8b83" ANY32 " 85c0 7402 ffd0 83c408 --5b -c3"},
    {"53 +83ec08 ++e8" ANY32 " 81c3" ANY32 " 83c408 --5b -c3"},
    {"8b..24 c3"},
    /* gcc's start-up files, up to where they set a frame pointer. */
    {"e8" ANY32 " 81c2" ANY32 " 8d8a" ANY32 " 8d82" ANY32 " 39c8 74.."},
    {"e8" ANY32 " 81c2" ANY32 " 55 ^89e5"},
    {"f30f1efb 55 ^89e5"},
    {"f30f1efb e9"},
    /* clone and clone3. */
    {"+++cd80 5f -5e -5b -85c0 0f8c" ANY32 " 7401 c3", UNWIND_RULE_CLONE},
    {"++cd80 85c0 74.. 5e -5b -0f8c" ANY32 " c3", UNWIND_RULE_CLONE},
    /* rt_sigreturn, and sigreturn, which first pops the signal's number. */
    {"b8ad000000 cd80", UNWIND_RULE_SIGNAL, 176},
    {"58 -b877000000 cd80", UNWIND_RULE_SIGNAL, 20},
    /* The ends of any function. */
    {"55 ^89e5"},
    {"c3"},
    {NULL},
};

static const KnownCode arm64_code[] = {
    /* The head of a PLT, and its stubs: adrp x16, ldr x17, add x16, br x17. */
    {"f07bbfa9 ++.0.....0 11..4.f9 10....91 20021fd6"},
    {".0.....0 11..4.f9 10....91 20021fd6"},
    /* rt_sigreturn. */
    {"681180d2 010000d4", UNWIND_RULE_SIGNAL, 312},
    /* The ends of any function: stp x29, x30, [sp, #-N]! and ret. */
    {"fd.bb.a9"},
    {"c0035fd6"},
    {NULL},
};

static const KnownCode s390x_code[] = {
    /* The head of a PLT, and a stub. */
    {"e310f0380024 c010" ANY32 " d207f0301008 e31010100004 07f1"},
    {"c010" ANY32 " e31010000004 07f1 0d10 e310100c0014 c0f4"},
    /* rt_sigreturn and sigreturn. */
    {"0aad", UNWIND_RULE_SIGNAL, 344},
    {"0a77", UNWIND_RULE_SIGNAL, 184},
    {NULL},
};

static const struct {
    uint16_t elf_machine;
    const KnownCode *codes;
} machines[] = {
    {EM_X86_64, x86_64_code},
    {EM_386, i386_code},
    {EM_AARCH64, arm64_code},
    {EM_S390, s390x_code},
};

/* Where in a pattern an instruction begins. */
typedef struct {
    size_t offset;
    int pushed;
    int frame_pointer_at; /* Which of the pushed words it is, from 1; or 0. */
} Position;

static bool is_digit(char letter)
{
    return letter == '.' || (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'f');
}

static bool digit_matches(char letter, unsigned value)
{
    return letter == '.' || letter == "0123456789abcdef"[value];
}

static bool pattern_matches(const char *pattern, const uint8_t *code, size_t size)
{
    for (size_t offset = 0; *pattern; pattern++) {
        if (!is_digit(*pattern))
            continue;
        if (offset == size || !digit_matches(pattern[0], code[offset] >> 4) ||
            !digit_matches(pattern[1], code[offset] & 15))
            return false;
        pattern++;
        offset++;
    }
    return true;
}

/* Applies the marks at `text`, and returns the first digit after them. */
static const char *apply_marks(const char *text, Position *position)
{
    for (; !is_digit(*text); text++) {
        if (*text != ' ')
            position->pushed += *text == '-' ? -1 : 1;
        if (*text == '^')
            position->frame_pointer_at = position->pushed;
        if (position->frame_pointer_at > position->pushed)
            position->frame_pointer_at = 0;
    }
    return text;
}

static UnwindRule make_rule(const Cpu *cpu, const KnownCode *known, Position position)
{
    int word = cpu->word_size;
    UnwindRule rule = {
        .kind = (uint8_t)(known->kind ? known->kind : UNWIND_RULE_OFFSET),
        .cfa_register = cpu->stack_register,
        .cfa_offset = position.pushed * word,
    };
    if (known->kind == UNWIND_RULE_SIGNAL) {
        rule.cfa_offset += known->context_offset;
        rule.is_signal_frame = true;
        return rule;
    }
    int pushed_by_call = cpu->link_register == CPU_NO_REGISTER ? word : 0;
    rule.cfa_offset += pushed_by_call + cpu->cfa_bias;
    rule.return_register = cpu->link_register;
    rule.return_offset = (int16_t)-pushed_by_call;
    if (position.frame_pointer_at) {
        rule.saved = UINT32_C(1) << cpu->frame_register;
        rule.slots[0] = (int16_t)(-pushed_by_call - position.frame_pointer_at * word);
    }
    return rule;
}

static bool find_position(const KnownCode *known, const uint8_t *code, size_t size, size_t pc,
                          bool is_return, Position *position)
{
    *position = (Position){0};
    for (const char *text = known->pattern; *text && position->offset <= pc;) {
        text = apply_marks(text, position);
        /* A caller is in the instruction before, which must be part of the match too. Only a
         * signal handler returns to a place that made no call. */
        bool can_be_here = !is_return || position->offset > 0 || known->kind == UNWIND_RULE_SIGNAL;
        size_t start = pc - position->offset;
        if (can_be_here && pattern_matches(known->pattern, code + start, size - start))
            return true;
        for (; is_digit(*text); text += 2)
            position->offset++;
    }
    return false;
}

bool known_code_find_rule(const Cpu *cpu, const uint8_t *code, size_t size, size_t pc,
                          bool is_return, UnwindRule *rule)
{
    for (size_t i = 0; pc < size && i < sizeof machines / sizeof *machines; i++) {
        if (machines[i].elf_machine != cpu->elf_machine)
            continue;
        for (const KnownCode *known = machines[i].codes; known->pattern; known++) {
            Position position;
            if (find_position(known, code, size, pc, is_return, &position)) {
                *rule = make_rule(cpu, known, position);
                return true;
            }
        }
    }
    return false;
}

static bool arm64_needs_frame(uint32_t instruction)
{
    static const struct {
        uint32_t mask;
        uint32_t bits;
    } kinds[] = {
        {0xfc000000, 0x94000000}, /* bl */
        {0xfeff0000, 0xd63f0000}, /* blr, signed or not */
        {0x3f80001f, 0x1100001f}, /* add or sub of a constant, into sp */
        {0x3fe0001f, 0x0b20001f}, /* add or sub of a register, into sp */
        {0x7f80001f, 0x1200001f}, /* and, into sp */
        {0x0a0003e0, 0x080003e0}, /* a load or store through sp */
    };
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if ((instruction & kinds[i].mask) == kinds[i].bits)
            return true;
    }
    return false;
}

bool known_code_find_leaf_rule(const Cpu *cpu, const uint8_t *code, size_t size, UnwindRule *rule)
{
    if (cpu->elf_machine != EM_AARCH64)
        return false;
    for (const uint8_t *at = code; size >= 4; at += 4, size -= 4) {
        /* Instructions are little-endian even where data is not. */
        if (arm64_needs_frame(at[0] | at[1] << 8 | at[2] << 16 | (uint32_t)at[3] << 24))
            return false;
    }
    *rule = make_rule(cpu, &(KnownCode){0}, (Position){0});
    return true;
}
