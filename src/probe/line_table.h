/* A unit's line table.
 *
 * libdw merges a table's sequences by address. The rows of a function that the linker discarded,
 * which start at 0, then mix with those of real code, and a probe placed by one would corrupt an
 * instruction. Here they are dropped. The files can also be had without running the program. */
#pragma once

#include "core/cursor.h"

#include <glib.h>

typedef struct {
    uint64_t start;
    uint64_t end;
} Span;

typedef struct {
    Cursor lines;
    Cursor line_strings;
    Cursor strings;
    Span code; /* A sequence that starts elsewhere was discarded. */
} LineSections;

typedef struct {
    uint64_t address;
    uint32_t file;
    uint32_t line;
    uint32_t column;
    uint16_t view; /* How many rows of its sequence precede it at this address. */
    bool is_statement;
} LineRow;

typedef struct {
    const char *name; /* NULL if the number is not in use. */
    uint64_t folder;
    const char *path; /* Left for the table's user to fill. */
} LineFile;

typedef struct {
    GPtrArray *folders;  /* Before DWARF 5, the first is NULL: it is the unit's own. */
    GArray *files;       /* Of LineFile, by number. */
    GArray *rows;        /* NULL until `line_table_rows`. */
    bool has_other_rows; /* Than statements. */

    Cursor program;
    Span code;
    const uint8_t *operand_counts;
    uint8_t instruction_size;
    bool starts_as_statement;
    int8_t line_base;
    uint8_t line_range;
    uint8_t first_special;
} LineTable;

/* A table that is broken has only what came before the fault. */
LineTable *line_table_new(const LineSections *sections, uint64_t offset);
void line_table_free(LineTable *table);

/* Of LineRow, in order of address and then of view. */
const GArray *line_table_rows(LineTable *table);

/* The position of the first row at or after `address`. */
guint line_rows_search(const GArray *rows, uint64_t address);
