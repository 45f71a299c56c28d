/* Machine code to text, for any architecture on any host. Capstone is loaded on first use. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Only x86 has a choice. */
typedef enum {
    SYNTAX_ATT,
    SYNTAX_INTEL,
} Syntax;

typedef enum {
    FLOW_ONWARD,
    FLOW_JUMP, /* With or without a condition. */
    FLOW_CALL,
    FLOW_RETURN,
} Flow;

/* The strings last until the next is decoded. */
typedef struct {
    uint32_t size;
    Flow flow;
    const char *mnemonic; /* ".byte" for what cannot be decoded. */
    const char *operands; /* Without the target, if there is one: that comes last. */
    bool has_target;      /* It is a direct jump or call. */
    bool has_reference;   /* It has an operand in memory, relative to itself. */
    uint64_t address;     /* Of the one or the other. */
} Decoded;

typedef struct Disassembler Disassembler;

Disassembler *disassembler_new(uint16_t elf_machine, bool big_endian, Syntax syntax,
                               GError **error);
void disassembler_free(Disassembler *disassembler);

/* The first instruction of `size` bytes, at least 1, that lie at `address`. An instruction that is
 * unknown still gets its true size wherever the encoding tells it. */
Decoded disassembler_decode(Disassembler *disassembler, const uint8_t *bytes, size_t size,
                            uint64_t address);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Disassembler, disassembler_free)
