#include "object/disassembler.h"

#include "base/error.h"
#include "base/library.h"
#include "object/x86_length.h"

#include <capstone.h>
#include <elf.h>

#define FUNCTIONS(X) X(cs_close) X(cs_disasm_iter) X(cs_free) X(cs_malloc) X(cs_open) X(cs_option)

typedef struct {
    FUNCTIONS(LIBRARY_MEMBER)
} Library;

/* Capstone's own groups are incomplete on all but x86, so mnemonics tell the flow. Each pattern
 * must match "MNEMONIC OPERANDS" from its start, and they are tried from the last. */
typedef struct {
    uint16_t elf_machine;
    cs_arch arch;
    cs_mode mode;
    const char *flows[FLOW_RETURN + 1];
} Architecture;

#define X86_FLOWS                                                                                  \
    {                                                                                              \
        NULL, "(\\w+ )?(j|loop|xbegin)", "(\\w+ )?call", "(\\w+ )?(i|sys)?ret"                     \
    }

static const Architecture architectures[] = {
    {EM_X86_64, CS_ARCH_X86, CS_MODE_64, X86_FLOWS},
    {EM_386, CS_ARCH_X86, CS_MODE_32, X86_FLOWS},
    {EM_AARCH64, CS_ARCH_ARM64, 0, {NULL, "(br?|b\\.\\w+|[ct]bn?z) ", "blr? ", "e?ret"}},
    {EM_S390, CS_ARCH_SYSZ, 0, {NULL, "j|br[cx]|br |cl?g?[ri]j", "b(rasl?|asr) ", "b\\w*r %r14$"}},
    {EM_PPC64, CS_ARCH_PPC, CS_MODE_64, {NULL, "b(?!perm|cd)", "b\\w*l[+-]? ", "b\\w*lr[+-]? "}},
};

struct Disassembler {
    Library call;
    const Architecture *architecture;
    csh handle;
    cs_insn *instruction;
    GRegex *flows[FLOW_RETURN + 1];
    GString *text;
};

static const Architecture *find_architecture(uint16_t elf_machine, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(architectures); i++) {
        if (architectures[i].elf_machine == elf_machine)
            return &architectures[i];
    }
    error_format(error, 0,
                 "its code is for ELF machine %u, and sonde reads only that of x86-64, i386, "
                 "arm64, s390x and ppc64; try objdump",
                 elf_machine);
    return NULL;
}

Disassembler *disassembler_new(uint16_t elf_machine, bool big_endian, Syntax syntax, GError **error)
{
    static const char *const names[] = {FUNCTIONS(LIBRARY_NAME) NULL};
    const Architecture *architecture = find_architecture(elf_machine, error);
    Library call;
    if (!architecture ||
        !library_load("libcapstone.so." G_STRINGIFY(CS_API_MAJOR), names, &call, error))
        return NULL;
    /* Arm's instructions are little-endian whatever its data is. */
    big_endian &= architecture->arch != CS_ARCH_ARM64;
    csh handle;
    if (call.cs_open(architecture->arch, architecture->mode | (big_endian ? CS_MODE_BIG_ENDIAN : 0),
                     &handle) != CS_ERR_OK) {
        error_format(error, 0, "this Capstone was built without ELF machine %u; install a full one",
                     elf_machine);
        return NULL;
    }
    if (architecture->arch == CS_ARCH_X86 && syntax == SYNTAX_ATT)
        call.cs_option(handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    Disassembler *disassembler = g_new(Disassembler, 1);
    *disassembler = (Disassembler){call, architecture, handle, call.cs_malloc(handle),
                                   .text = g_string_new(NULL)};
    for (Flow flow = FLOW_JUMP; flow <= FLOW_RETURN; flow++)
        disassembler->flows[flow] =
            g_regex_new(architecture->flows[flow], G_REGEX_RAW | G_REGEX_ANCHORED, 0, NULL);
    return disassembler;
}

void disassembler_free(Disassembler *disassembler)
{
    for (Flow flow = FLOW_JUMP; flow <= FLOW_RETURN; flow++)
        g_regex_unref(disassembler->flows[flow]);
    disassembler->call.cs_free(disassembler->instruction, 1);
    disassembler->call.cs_close(&disassembler->handle);
    g_string_free(disassembler->text, TRUE);
    g_free(disassembler);
}

/* 0 if the encoding does not tell. */
static size_t encoded_size(const Architecture *architecture, const uint8_t *bytes, size_t size)
{
    if (architecture->arch == CS_ARCH_X86)
        return x86_length(bytes, size, architecture->mode == CS_MODE_64);
    if (architecture->arch == CS_ARCH_SYSZ)
        return (const uint8_t[]){2, 4, 4, 6}[bytes[0] >> 6];
    return 4;
}

static Decoded as_bytes(Disassembler *disassembler, const uint8_t *bytes, size_t size)
{
    g_string_truncate(disassembler->text, 0);
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(disassembler->text, "%s0x%02x", i ? "," : "", bytes[i]);
    return (Decoded){(uint32_t)size, FLOW_ONWARD, ".byte", disassembler->text->str};
}

static Flow classify(Disassembler *disassembler)
{
    GString *text = g_string_assign(disassembler->text, disassembler->instruction->mnemonic);
    g_string_append(g_string_append_c(text, ' '), disassembler->instruction->op_str);
    Flow flow = FLOW_RETURN;
    while (flow != FLOW_ONWARD && !g_regex_match(disassembler->flows[flow], text->str, 0, NULL))
        flow--;
    return flow;
}

/* A target is a last operand that is just a number. */
static void take_target(cs_insn *instruction, Decoded *decoded)
{
    char *comma = strrchr(instruction->op_str, ',');
    char *last = comma ? comma + strspn(comma, ", ") : instruction->op_str;
    const char *number = last + (*last == '#');
    char *end;
    decoded->address = g_ascii_strtoull(number, &end, 0);
    /* What ends a jump to ppc's counter is a condition. */
    decoded->has_target = end > number && !*end && !strstr(instruction->mnemonic, "ctr");
    if (decoded->has_target)
        *last = '\0';
}

/* As in "-0x10(%rip)" or "[rip - 0x10]". */
static void take_reference(const cs_insn *instruction, Decoded *decoded)
{
    const char *operands = instruction->op_str;
    const char *att = strstr(operands, "(%rip)");
    const char *intel = strstr(operands, "[rip");
    int64_t distance = 0;
    if (att) {
        while (att > operands && !strchr(" *:", att[-1]))
            att--;
        distance = g_ascii_strtoll(att, NULL, 0);
    } else if (intel && intel[strlen("[rip")] == ' ') {
        distance = g_ascii_strtoll(intel + strlen("[rip +"), NULL, 0);
        distance = intel[strlen("[rip ")] == '-' ? -distance : distance;
    }
    decoded->has_reference = att || intel;
    decoded->address = instruction->address + instruction->size + (uint64_t)distance;
}

/* "callq" is "call", as assemblers have it now. */
static void drop_size_suffix(char *mnemonic)
{
    static const char *const suffixed[] = {"callq", "calll", "jmpq", "jmpl", "retq", "retl"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixed); i++) {
        if (g_str_has_suffix(mnemonic, suffixed[i]))
            mnemonic[strlen(mnemonic) - 1] = '\0';
    }
}

Decoded disassembler_decode(Disassembler *disassembler, const uint8_t *bytes, size_t size,
                            uint64_t address)
{
    cs_insn *instruction = disassembler->instruction;
    size_t expected = encoded_size(disassembler->architecture, bytes, size);
    const uint8_t *next = bytes;
    size_t left = size;
    if (!disassembler->call.cs_disasm_iter(disassembler->handle, &next, &left, &address,
                                           instruction) ||
        (expected && instruction->size != expected))
        return as_bytes(disassembler, bytes, CLAMP(expected, 1, size));

    Decoded decoded = {instruction->size, classify(disassembler), instruction->mnemonic,
                       instruction->op_str};
    if (decoded.flow == FLOW_JUMP || decoded.flow == FLOW_CALL)
        take_target(instruction, &decoded);
    if (disassembler->architecture->arch == CS_ARCH_X86) {
        drop_size_suffix(instruction->mnemonic);
        if (!decoded.has_target)
            take_reference(instruction, &decoded);
    }
    return decoded;
}
