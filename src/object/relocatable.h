/* Files that have not been linked: what a compiler writes, and kernel modules. */
#pragma once

#include "object/object.h"

/* Gives such a file addresses, in memory, so that it reads like a linked one: each section lies at
 * its offset in the file. Its code is left as it is. Other files are not changed. */
void relocatable_lay_out(ElfFile *file);

/* The same for a debug file, whose sections go where those of `model` have gone. */
void relocatable_lay_out_like(ElfFile *file, const ElfFile *model);

/* A place in code that the linker has yet to fill in. */
typedef struct {
    uint64_t place;
    const char *name; /* Of the symbol, or of its section. */
    bool is_defined;  /* In this file, and with an address. */
    bool is_from_end; /* The processor counts from the instruction's end. */
    uint64_t value;   /* The symbol's address plus the addend. */
} Relocation;

/* Of Relocation, in order of place. Empty if `file` is linked, or NULL. */
GArray *relocations_within(const ElfFile *file, const Code *code);

/* Where a jump or call that ends at `end` will go, if that is in this file. */
static inline bool relocation_target(const Relocation *relocation, uint64_t end, uint64_t *target)
{
    *target = relocation->value + (relocation->is_from_end ? end - relocation->place : 0);
    return relocation->is_defined;
}
