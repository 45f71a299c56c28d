/* One ELF file's call frame information, indexed on first use and compiled to rows as needed. */
#pragma once

#include "core/unwind_rule.h"

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct GoTable GoTable;
typedef struct UnwindTable UnwindTable;

/* Gives the separate debug file, or NULL. Called at most once, and only when the binary's own CFI
 * leaves a gap. */
typedef Elf *UnwindDebugFile(void *data);

/* Brings a range of file offsets, if it can, into an image whose code was left unread. */
typedef void UnwindLoadCode(void *data, uint64_t offset, uint64_t size);

/* Either callback may be NULL.
 * `binary` and the debug file must outlive the table. Never NULL: a table may be empty. */
UnwindTable *unwind_table_new(Elf *binary, UnwindDebugFile *debug_file, UnwindLoadCode *load_code,
                              void *data);
void unwind_table_free(UnwindTable *table);

/* Go code is then unwound by `go`, which may be NULL and must outlive the table. */
void unwind_table_use_go(UnwindTable *table, const GoTable *go);

/* The CPU that the rules are for, or NULL if sonde cannot unwind this file's. */
const Cpu *unwind_table_cpu(const UnwindTable *table);

/* The link addresses [start, end) of the function whose CFI covers `link_address`. */
bool unwind_table_function_bounds(UnwindTable *table, uint64_t link_address, uint64_t *start,
                                  uint64_t *end);

/* The rule for a frame at the file offset `offset`, which for a caller (`is_return`) is one less
 * than that of its return address. NULL if nothing describes that code. The rule lasts as long as
 * the table. */
const UnwindRule *unwind_table_find_rule(UnwindTable *table, uint64_t offset, bool is_return);

/* The rule holds from the file offset `offset` up to the next row's, and lasts for the call. It is
 * NULL where there is no CFI at hand, and only `unwind_table_find_rule` can answer. */
typedef void UnwindRowVisitor(void *data, uint64_t offset, const UnwindRule *rule);

/* Visits the rows of the file offsets [start, end), in order and from `start` itself, and keeps
 * none of them. The table must have a CPU. */
void unwind_table_list_rows(UnwindTable *table, uint64_t start, uint64_t end,
                            UnwindRowVisitor *visitor, void *data);
