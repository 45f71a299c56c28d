/* The types of DWARF: their sizes, members, elements and names. */
#pragma once

#include "object/die.h"

#include <glib.h>

/* Of types within types, which in broken DWARF may have no end. */
enum {
    TYPE_DEPTH_LIMIT = 32,
};

/* The type of a variable, a member, a result or a pointer's target, without typedefs and
 * qualifiers. False for void. */
bool type_of(Dwarf_Die *die, Dwarf_Die *type);

bool type_is_record(Dwarf_Die *type); /* A struct, a class or a union. */
bool type_is_reference(Dwarf_Die *type);
bool type_is_pointer(Dwarf_Die *type); /* Or a reference. */

/* A DW_ATE_ value; for an enum, that of its integers. 0 for other types. */
unsigned type_encoding(Dwarf_Die *type);

/* In bytes, or 0 if it is not known. */
uint64_t type_size(Dwarf_Die *type);

/* The type of `die` as perf writes it, such as "struct request*". Free it with g_free. */
char *type_spell(Dwarf_Die *die);

typedef struct {
    Dwarf_Die die;
    uint64_t bit_offset; /* From the start of the record, on a little-endian CPU. */
    uint64_t bits;       /* 0 unless it is a bit-field. */
    bool is_virtual;     /* It lies in a virtual base class, so the offset is not known. */
    bool is_disputed;    /* Its record is only declared, and the definitions disagree on it. */
} Member;

/* Whether a child of a record takes room in it: a data member or a base class. */
bool member_read(Dwarf_Die *child, Member *member);

/* Whether two files give a member one place and one type. Of a record that it holds or points to,
 * only the names and places of the members are compared. */
bool members_agree(const Member *one, const Member *other);

typedef struct {
    uint64_t count;  /* 0 if it is not known. */
    uint64_t stride; /* In bytes; 0 if it is not known. */
    bool is_last;
} Dimension;

Dimension type_dimension(Dwarf_Die *array, unsigned index);
