/* Builds a SondeTable: first its columns, then its cells row by row. */
#pragma once

#include "base/diagnostics.h"
#include "query/sheet.h"

#include <sonde/sonde.h>

typedef struct {
    const char *name;
    SondeColumnType type;
    const char *unit; /* A literal, or NULL. */
} ColumnPlan;

SondeTable *api_table_new(const ColumnPlan *plans, size_t count);

/* For either type of whole number. */
void api_table_add_whole(SondeTable *table, uint64_t value, bool is_known);

/* NULL is unknown. The text must not change until the table is finished. */
void api_table_add_text(SondeTable *table, const char *text);

SondeTable *api_table_finish(SondeTable *table);

/* A finished table of the columns that are for programs, with copies of the unread notices. */
SondeTable *api_table_of_sheet(const Sheet *sheet, Diagnostics *diagnostics);
