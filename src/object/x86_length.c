#include "object/x86_length.h"

#include "core/cursor.h"

#include <string.h>

enum {
    LONGEST_INSTRUCTION = 15,
    ESCAPE = 0x0f,
    EVEX = 0x62,
    VEX3 = 0xc4,
    VEX2 = 0xc5,
    VZERO = 0x77, /* The one VEX opcode without operands. */
};

/* Tables of opcodes, as VEX and EVEX number them. */
typedef enum {
    MAP_NONE,
    MAP_0F,
    MAP_0F38,
    MAP_0F3A,
} OpcodeMap;

static bool is_among(uint8_t byte, const char *bytes)
{
    return byte && strchr(bytes, byte);
}

/* Leaves the cursor at the opcode. */
static OpcodeMap read_escape(Cursor *code)
{
    uint8_t next = cursor_remaining(code) ? *code->at : 0;
    if (next == 0x38 || next == 0x3a)
        return cursor_u8(code) == 0x38 ? MAP_0F38 : MAP_0F3A;
    /* The groups in which system instructions, hints and fences are still being added. */
    return is_among(next, "\x01\x0d\x18\x1c\x1e\xae\xc7") ? MAP_0F : MAP_NONE;
}

static OpcodeMap read_map(Cursor *code, bool is_64_bit)
{
    uint8_t byte = cursor_u8(code);
    /* Only in 64-bit code does a change of address size leave the operand's form alone. */
    while (is_among(byte, "\x26\x2e\x36\x3e\x64\x65\x66\xf0\xf2\xf3") ||
           (is_64_bit && (byte == 0x67 || byte >> 4 == 4)))
        byte = cursor_u8(code);
    if (byte == ESCAPE)
        return read_escape(code);
    uint8_t payload = cursor_u8(code);
    /* In 32-bit code, these bytes begin old instructions unless what follows is invalid there. */
    if ((byte != EVEX && byte != VEX3 && byte != VEX2) || (!is_64_bit && payload < 0xc0))
        return MAP_NONE;
    if (byte == VEX2)
        return MAP_0F;
    cursor_bytes(code, byte == EVEX ? 2 : 1);
    return (OpcodeMap)(payload & 7);
}

/* The ModR/M byte, with its index byte and displacement. */
static void skip_operand(Cursor *code)
{
    uint8_t byte = cursor_u8(code);
    unsigned mode = byte >> 6;
    if (mode == 3)
        return;
    unsigned base = (byte & 7) == 4 ? cursor_u8(code) & 7 : byte & 7;
    if (mode == 1)
        cursor_u8(code);
    else if (mode == 2 || base == 5)
        cursor_u32(code);
}

size_t x86_length(const uint8_t *bytes, size_t size, bool is_64_bit)
{
    Cursor code =
        cursor_make(bytes, size < LONGEST_INSTRUCTION ? size : LONGEST_INSTRUCTION, false);
    OpcodeMap map = read_map(&code, is_64_bit);
    uint8_t opcode = cursor_u8(&code);
    if (map != MAP_0F || opcode != VZERO)
        skip_operand(&code);
    if (map == MAP_0F3A || (map == MAP_0F && is_among(opcode, "\x70\x71\x72\x73\xc2\xc4\xc5\xc6")))
        cursor_u8(&code);
    return map == MAP_NONE || code.failed ? 0 : (size_t)(code.at - bytes);
}
