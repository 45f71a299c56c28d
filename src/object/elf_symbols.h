/* The merged symbol tables of a binary and its debug files, by link address. */
#pragma once

#include "object/elf_file.h"

typedef struct ElfSymbols ElfSymbols;

typedef struct {
    uint64_t start;
    uint64_t end;
    const char *name; /* It may end in a version, from "@" on. */
    /* It has no size, so it may reach over functions whose names were stripped. */
    bool doubtful;
} ElfSymbol;

/* `files` begins with the binary, and the others may be NULL. They must outlive the result. */
ElfSymbols *elf_symbols_new(const ElfFile *const *files, size_t count);
void elf_symbols_free(ElfSymbols *symbols);

/* The innermost symbol that covers `link_address`, under the best of its names. */
bool elf_symbols_find(const ElfSymbols *symbols, uint64_t link_address, ElfSymbol *symbol);

/* The name of the indirect function whose resolver starts at `link_address`, or NULL. */
const char *elf_symbols_indirect_name(const ElfSymbols *symbols, uint64_t link_address);

/* Searches the file's full symbol table from its start. */
bool elf_symbols_value_of(const ElfFile *file, const char *name, uint64_t *value);

/* The name of entry `index` in the symbol table `table`, or NULL. */
const char *elf_symbols_entry_name(const ElfFile *file, const ElfSection *table, uint64_t index);
