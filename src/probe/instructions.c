#include "probe/instructions.h"

#include "base/error.h"
#include "object/unwind_table.h"

#include <inttypes.h>

struct Instructions {
    Binary *binary;
    Disassembler *disassembler;
    UnwindTable *frames;
};

static Elf *debug_file(void *binary)
{
    const ElfFile *holder = ((Binary *)binary)->dwarf_holder;
    return holder && holder != ((Binary *)binary)->file ? holder->elf : NULL;
}

Instructions *instructions_new(Binary *binary, GError **error)
{
    uint16_t machine = binary->file->header.e_machine;
    if (!binary->cpu || (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64)) {
        error_format(error, 0, "sonde follows only the code of x86-64, i386 and arm64");
        return NULL;
    }
    Disassembler *disassembler = disassembler_new(machine, false, SYNTAX_ATT, error);
    if (!disassembler)
        return NULL;
    Instructions *code = g_new(Instructions, 1);
    *code = (Instructions){binary, disassembler,
                           unwind_table_new(binary->file->elf, debug_file, NULL, binary)};
    return code;
}

void instructions_free(Instructions *code)
{
    unwind_table_free(code->frames);
    disassembler_free(code->disassembler);
    g_free(code);
}

Binary *instructions_binary(const Instructions *code)
{
    return code->binary;
}

/* From `address` to the end of its segment; empty if there is no code. Instructions are
 * little-endian whatever the data is. */
static Cursor bytes_at(const Instructions *code, uint64_t address)
{
    Cursor bytes = elf_file_loaded(code->binary->file, address, PF_X);
    bytes.swap = HOST_IS_BIG_ENDIAN;
    return bytes;
}

bool instructions_extent(Instructions *code, uint64_t address, Extent *extent)
{
    const BinarySymbol *symbol = binary_function_at(code->binary, address);
    *extent = (Extent){0};
    if (symbol && symbol->size)
        *extent = (Extent){symbol->address, symbol->address + symbol->size, symbol->name};
    else if (!unwind_table_function_bounds(code->frames, address, &extent->start, &extent->end))
        return false;
    else if (symbol && symbol->address == extent->start)
        extent->name = symbol->name;
    Cursor bytes = bytes_at(code, extent->start);
    return address >= extent->start && address < extent->end &&
           extent->end - extent->start <= cursor_remaining(&bytes);
}

Decoded instructions_decode(Instructions *code, uint64_t address)
{
    Cursor bytes = bytes_at(code, address);
    return disassembler_decode(code->disassembler, bytes.at, cursor_remaining(&bytes), address);
}

bool instruction_falls_through(const Decoded *decoded)
{
    const char *name = decoded->mnemonic;
    if (decoded->flow == FLOW_JUMP)
        return !g_str_has_suffix(name, "jmp") && !g_str_equal(name, "b") &&
               !g_str_equal(name, "br");
    return decoded->flow != FLOW_RETURN;
}

FrameState instructions_frame(Instructions *code, uint64_t address)
{
    const Cpu *cpu = code->binary->cpu;
    uint64_t offset = elf_file_offset(code->binary->file, address, PF_X);
    const UnwindRule *rule = unwind_table_find_rule(code->frames, offset, false);
    if (!rule || (rule->kind != UNWIND_RULE_OFFSET && rule->kind != UNWIND_RULE_INDIRECT))
        return FRAME_UNKNOWN;
    int32_t pushed = cpu->link_register == CPU_NO_REGISTER ? cpu->word_size : 0;
    bool is_absent = rule->kind == UNWIND_RULE_OFFSET &&
                     rule->cfa_register == cpu->stack_register && rule->cfa_offset == pushed;
    return is_absent ? FRAME_ABSENT : FRAME_PRESENT;
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(text, *prefixes))
        prefixes++;
    return *prefixes;
}

/* The one-byte opcodes that the kernel's uprobes refuse: port I/O, traps, and what is invalid in
 * that mode. */
static bool is_refused_opcode(uint8_t opcode, bool is_64_bit)
{
    static const char always[] = "\x07\x17\x1f\x6c\x6d\x6e\x6f\xcc\xcd\xce\xcf\xe4\xe5\xe6\xe7"
                                 "\xec\xed\xee\xef\xf1\xf4\xfa\xfb";
    static const char in_64_bits[] = "\x06\x0e\x16\x1e\x27\x2f\x37\x3f\x60\x61\x62\x82\x9a\xd4"
                                     "\xd5\xd6\xea";
    return opcode && (strchr(always, opcode) || (is_64_bit && strchr(in_64_bits, opcode)));
}

static bool is_relative_branch(uint8_t opcode)
{
    return opcode >> 4 == 7 || opcode == 0xe8 || opcode == 0xe9 || opcode == 0xeb;
}

/* Passes over the prefixes that the kernel takes, and returns the byte after them. */
static uint8_t read_opcode(Cursor *bytes, bool is_64_bit, bool *has_size)
{
    uint8_t byte;
    *has_size = false;
    while ((byte = cursor_u8(bytes)) &&
           (strchr("\x64\x65\x66\x67\xf2\xf3", byte) || (is_64_bit && byte >> 4 == 4)))
        *has_size |= byte == 0x66;
    return byte;
}

/* Many kernels take a vector instruction for the plain one that has its opcode. They then ignore
 * the probe, emulate a branch or a no-op in its place, or mend the flags or the instruction pointer
 * as after a popf, a return or a far call, which kills the program. */
static bool is_mistaken_vector(Cursor bytes, bool is_64_bit)
{
    bool has_size;
    uint8_t escape = read_opcode(&bytes, is_64_bit, &has_size);
    unsigned payload = escape == 0xc5 ? 1 : escape == 0xc4 ? 2 : escape == 0x62 ? 3 : 0;
    const uint8_t *fields = cursor_bytes(&bytes, payload);
    if (!payload || !fields || (!is_64_bit && fields[0] < 0xc0))
        return false;
    uint8_t opcode = cursor_u8(&bytes);
    return is_refused_opcode(opcode, is_64_bit) || is_relative_branch(opcode) ||
           (opcode && strchr("\x8e\x90\x9a\x9d\xc2\xc3\xca\xcb\xea", opcode));
}

/* The kernel takes no lock prefix, no segment but those of thread-local data, and no operand size
 * on a branch. */
static bool is_refused_on_x86(Cursor bytes, bool is_64_bit)
{
    bool has_size;
    uint8_t byte = read_opcode(&bytes, is_64_bit, &has_size);
    bool is_branch = is_relative_branch(byte) || (byte == 0x0f && cursor_u8(&bytes) >> 4 == 8);
    bool is_evex = byte == 0x62;
    return (byte && strchr("\xf0\x26\x2e\x36\x3e", byte)) || (has_size && is_branch) ||
           (!is_evex && is_refused_opcode(byte, is_64_bit));
}

static bool is_refused_on_arm64(Cursor bytes, const char *mnemonic)
{
    static const char *const refused[] = {"ldxr",  "ldxp",  "ldaxr", "ldaxp", "stxr",  "stxp",
                                          "stlxr", "stlxp", "svc",   "brk",   "hlt",   "msr",
                                          "reta",  "braa",  "brab",  "blraa", "blrab", NULL};
    enum {
        /* By number: nop, xpaclri, the pac family and bti. */
        STEPPABLE_HINTS = 1 << 0 | 1 << 7 | 1 << 8 | 1 << 10 | 0xf << 24,
        BTI_HINT = 32,
    };
    uint32_t word = cursor_u32(&bytes);
    unsigned hint = word >> 5 & 0x7f;
    if ((word & 0xfffff01f) == 0xd503201f)
        return hint < BTI_HINT ? !(STEPPABLE_HINTS >> hint & 1) : (hint & ~6u) != BTI_HINT;
    bool loads_literal = (word & 0x3b000000) == 0x18000000;
    return loads_literal || starts_with_any(mnemonic, refused);
}

bool instructions_check(Instructions *code, uint64_t address, GError **error)
{
    Cursor bytes = bytes_at(code, address);
    if (!cursor_remaining(&bytes))
        return error_set(error, "there is no code at 0x%" PRIx64, address);
    uint16_t machine = code->binary->cpu->elf_machine;
    Decoded decoded = instructions_decode(code, address);
    if (machine != EM_AARCH64 && is_mistaken_vector(bytes, machine == EM_X86_64))
        return error_set(error,
                         "the kernel may skip the vector instruction at 0x%" PRIx64
                         ", or mishandle a probe on it; probe the next instruction, 0x%" PRIx64,
                         address, address + decoded.size);
    if (machine == EM_AARCH64 ? is_refused_on_arm64(bytes, decoded.mnemonic)
                              : is_refused_on_x86(bytes, machine == EM_X86_64))
        return error_set(error,
                         "the kernel cannot probe the instruction '%s' at 0x%" PRIx64
                         "; probe one beside it, such as 0x%" PRIx64,
                         decoded.mnemonic, address, address + decoded.size);
    return true;
}

bool instructions_check_boundary(Instructions *code, uint64_t address, GError **error)
{
    Extent extent;
    if (!instructions_extent(code, address, &extent))
        return error_set(error,
                         "no function is known to cover 0x%" PRIx64
                         ", so it may lie within an instruction; install the debug information",
                         address);
    uint64_t before = extent.start;
    uint64_t after = extent.start;
    while (after < address) {
        before = after;
        after += instructions_decode(code, after).size;
    }
    return after == address ||
           error_set(error,
                     "it lies within an instruction, which a probe would corrupt; the nearest "
                     "start at +%" PRIu64 " and +%" PRIu64 " in the function",
                     before - extent.start, after - extent.start);
}
