/* Names, lines, inlined calls and unwind rules from the table that every Go program carries for its
 * own runtime. Addresses are link addresses. */
#pragma once

#include "core/unwind_rule.h"
#include "object/elf_symbols.h"
#include "object/object.h"

typedef struct GoTable GoTable;

/* NULL unless the file holds Go code. The file must outlive the table. */
GoTable *go_table_new(ElfFile *file);
void go_table_free(GoTable *table);

bool go_table_find_symbol(const GoTable *table, uint64_t address, ElfSymbol *symbol);

/* As `object_find_source`. */
size_t go_table_find_source(GoTable *table, uint64_t address, bool want_lines,
                            const SourceLevel **levels);

/* For a caller (`is_return`), `address` is one less than its return address. */
bool go_table_find_rule(const GoTable *table, const Cpu *cpu, uint64_t address, bool is_return,
                        UnwindRule *rule);
