/* Every name that a binary gives to its code or data. Unlike a profile, which wants the best name
 * of an address, a probe may be asked for by any alias. */
#pragma once

#include "object/elf_file.h"

typedef struct {
    const char *name; /* Mangled. */
    uint64_t address;
    uint64_t size;    /* 0 when unknown. */
    bool is_indirect; /* The code there only chooses the function, when the program is loaded. */
} BinarySymbol;

typedef enum {
    SYMBOLS_CODE,
    SYMBOLS_DATA,
} SymbolsKind;

/* Each appends to an array of BinarySymbol. The names lie in the source, or else in `names`. */
void symbols_add_elf(GArray *symbols, const ElfFile *file, SymbolsKind kind, GStringChunk *names);
void symbols_add_go(GArray *symbols, ElfFile *file, GStringChunk *names);

/* Puts them in order of address, the best of several aliases first, and drops repeats. */
void symbols_sort(GArray *symbols);

/* The best alias of the symbol that covers `address`, or NULL. */
const BinarySymbol *symbols_find(const GArray *symbols, uint64_t address);

guint symbols_count_named(const GArray *symbols, const char *name);

/* A line of kallsyms. Where addresses are hidden, they are made up, far apart and in order. */
typedef struct {
    BinarySymbol symbol;
    const char *module; /* NULL for the kernel itself. */
    bool is_code;
} ListedSymbol;

typedef struct {
    char *text;
    GArray *symbols; /* Of ListedSymbol. */
    bool is_hidden;
    GError *trouble; /* Why the file could not be read, or NULL. */
} KernelListing;

/* It is empty if the file cannot be read. NULL stands for the running kernel's. */
KernelListing *kernel_listing_load(const char *path);
void kernel_listing_free(KernelListing *listing);
