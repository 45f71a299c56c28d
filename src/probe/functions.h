/* Finds the functions that a name stands for, in the DWARF and among the symbols. */
#pragma once

#include "probe/body.h"

typedef struct {
    /* Every piece of their code: out of line, cloned, split off or inlined. */
    GPtrArray *instances;
    GPtrArray *symbols; /* Of BinarySymbol. Most are among the instances too. */
    bool is_exact;      /* A symbol was named as the linker has it, so only that is meant. */
} Functions;

/* `file` may be NULL. It fails, and suggests the nearest name, if there are none. */
bool functions_find(Functions *found, Binary *binary, const char *name, const char *file,
                    GError **error);
void functions_clear(Functions *found);

/* Where the instance's function is declared, or its first line where the compiler does not say. */
Position functions_declaration(const Functions *found, Instance *instance);

/* Whether a symbol is only the continuation of a call that began elsewhere. */
bool symbol_is_continuation(const char *name);

/* As the source writes it. */
const char *symbol_source_name(Units *units, const char *name);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Functions, functions_clear)
