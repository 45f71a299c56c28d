/* Where a value is kept, in terms of what the kernel can do at a probe: start from a register, a
 * constant or an address, and follow pointers. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    OPERAND_LOAD_LIMIT = 12, /* The kernel allows a fetch 16 operations in all. */
    STORAGE_PIECE_LIMIT = 16,
};

typedef enum {
    BASE_ZERO,
    BASE_REGISTER,
    BASE_IMAGE, /* Where link address 0 is loaded. */
} OperandBase;

/* A number: the base, then for each load the word at that offset from it, and then the addend. */
typedef struct {
    OperandBase base;
    unsigned number; /* The register's, in DWARF. */
    unsigned load_count;
    int64_t loads[OPERAND_LOAD_LIMIT];
    int64_t addend;
} Operand;

typedef enum {
    PIECE_MEMORY,   /* The operand is its address. */
    PIECE_VALUE,    /* The operand is the value. */
    PIECE_IMPLICIT, /* A pointer that was optimised away, `addend` bytes into `target`. */

    /* The rest are the reasons why it cannot be had. */
    PIECE_ABSENT,
    PIECE_COMPUTED,
    PIECE_VECTOR,
    PIECE_THREAD_LOCAL,
    PIECE_PER_CPU,
    PIECE_UNSET,    /* The function's prologue has yet to run. */
    PIECE_NO_FRAME, /* Its stack frame is not there, or cannot be found. */
    PIECE_RETURNED,
    PIECE_ELSEWHERE, /* Another binary defines it. */
    PIECE_UNKNOWN_CONVENTION,
} PieceKind;

typedef struct {
    PieceKind kind;
    uint64_t bits; /* 0 for all that remain. */
    Operand operand;
    Dwarf_Die target;
} Piece;

/* The pieces of one value, from its first byte on. */
typedef struct {
    unsigned count;
    Piece pieces[STORAGE_PIECE_LIMIT];
} Storage;

static inline Operand operand_register(unsigned number, int64_t addend)
{
    return (Operand){.base = BASE_REGISTER, .number = number, .addend = addend};
}

/* Sums wrap, as they do in the program. */
static inline void operand_add(Operand *operand, uint64_t amount)
{
    operand->addend = (int64_t)((uint64_t)operand->addend + amount);
}

/* Turns an address into the word that is stored there. False if the chain is too long. */
static inline bool operand_load(Operand *operand)
{
    if (operand->load_count == OPERAND_LOAD_LIMIT)
        return false;
    operand->loads[operand->load_count++] = operand->addend;
    operand->addend = 0;
    return true;
}

static inline Storage storage_whole(PieceKind kind, Operand operand)
{
    return (Storage){.count = 1, .pieces = {{.kind = kind, .operand = operand}}};
}

static inline Storage storage_lacking(PieceKind reason)
{
    return storage_whole(reason, (Operand){0});
}
