/* Following an argument such as `a->b.c[2]` through the types and the storage of its variable. */
#pragma once

#include "probe/viewpoint.h"

/* A value that has been reached so far. */
typedef struct {
    const Viewpoint *view;
    const char *text;   /* The whole argument, for errors. */
    Dwarf_Die variable; /* Where it started; zeroed for a result. */
    Storage storage;
    uint64_t bit_offset; /* Into the storage. */
    uint64_t field_bits; /* 0 unless it is a bit-field. */
    Dwarf_Die type;
    unsigned dimension; /* How many indices an array type has had. */
} Access;

/* Takes on the type of `typed`: at first the variable, or the function whose result it is. A
 * reference stands for what it refers to. */
bool access_take_type(Access *access, Dwarf_Die *typed, GError **error);
bool access_step(Access *access, const AccessStep *step, GError **error);

/* Goes from a pointer to the memory that it points to, and leaves the type as it is. */
bool access_follow(Access *access, GError **error);

/* The piece that holds the value's first `bits` bits, `*shift` bits up in its operand or in the
 * byte that the operand addresses. The error says why the kernel cannot get at it. */
bool access_locate(const Access *access, uint64_t bits, Piece *piece, uint64_t *shift,
                   GError **error);

/* Sets the error that goes with a piece that cannot be had, and returns false. */
bool access_refuse(const Access *access, PieceKind reason, GError **error);
