/* Names the stubs of a procedure linkage table. Linkers lay them out differently, so each stub is
 * decoded to find the GOT slot that it jumps through, and that slot's relocation names it. */
#pragma once

#include "object/elf_symbols.h"

typedef struct Plt Plt;

/* Both must outlive it. Nothing is decoded until an address in a stub section is looked up. */
Plt *plt_new(const ElfFile *binary, const ElfSymbols *symbols);
void plt_free(Plt *plt);

/* The stub that covers `link_address`, with the name of the function that it calls. */
bool plt_find(Plt *plt, uint64_t link_address, ElfSymbol *stub);

/* The symbol whose address the loader puts in the slot at `link_address`, or NULL. */
const char *plt_slot_name(Plt *plt, uint64_t link_address);
