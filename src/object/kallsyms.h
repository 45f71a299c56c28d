/* The kernel's text symbols, from a listing in the form of /proc/kallsyms. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t address;
    uint64_t size;
    const char *name;
    const char *module; /* Without its brackets; NULL for the kernel itself. */
    char type;          /* nm's letter. */
} KernelSymbol;

typedef struct Kallsyms Kallsyms;

/* A listing whose addresses are hidden gives an empty table. */
Kallsyms *kallsyms_load(const char *path, GError **error);
/* The same for text in memory, which it takes over. */
Kallsyms *kallsyms_parse(char *text);
void kallsyms_free(Kallsyms *table);

bool kallsyms_is_empty(const Kallsyms *table);

const KernelSymbol *kallsyms_find(const Kallsyms *table, uint64_t address);

/* The address of "_text", "_stext", "_etext" or "_edata", by which recordings say where the kernel
 * began and ended; else 0. */
uint64_t kallsyms_anchor(const Kallsyms *table, const char *name);

/* The address of the module's first function, or 0. */
uint64_t kallsyms_module_start(const Kallsyms *table, const char *module);

/* For a reader who wants every line: the text of a listing, to free with g_free, and its symbols in
 * turn, without sizes. `*text` moves on, and is cut into the names. */
char *kallsyms_read(const char *path, GError **error);
bool kallsyms_next(char **text, KernelSymbol *symbol);
