/* A listing in reading order. */
#pragma once

#include "query/listing.h"

typedef enum {
    LISTING_BOTH,     /* In the order of the code, with each instruction under its lines. */
    LISTING_ASSEMBLY, /* The same without the lines. */
    LISTING_SOURCE,   /* In the order of the text. Inlined calls that cost nothing are left shut. */
} ListingMode;

typedef enum {
    ROW_INSTRUCTION,
    ROW_LINE,
    ROW_REPEAT,  /* A line that has been shown, and whose cost has. */
    ROW_CONTEXT, /* Text that has no code: line `number` of `line`'s file. */
    ROW_HEADING, /* Before `line`, which is in another function or file than the last. */
    ROW_PART,    /* Before `instruction`, which begins a cold part. */
    ROW_GAP,     /* Something is left out. */
} RowKind;

typedef struct {
    RowKind kind;
    uint32_t number;
    const ListingLine *line;
    const ListingInstruction *instruction;
} ListingRow;

/* Of ListingRow. A listing that has no lines gives its instructions in every mode. */
GArray *listing_rows(const Listing *listing, ListingMode mode);

/* NULL for a row that bears none. */
static inline const ListingCosts *listing_row_costs(const ListingRow *row)
{
    if (row->kind == ROW_INSTRUCTION)
        return &row->instruction->costs;
    return row->kind == ROW_LINE ? &row->line->costs : NULL;
}

/* A table for programs, to which any number of listings add their instructions and lines. */
Sheet *listing_sheet_new(const Selections *selections);
void listing_sheet_add(Sheet *sheet, const Listing *listing, ListingMode mode);
