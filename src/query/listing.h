/* A routine's instructions and lines of source with their costs, for any view to lay out.
 *
 * The lines form a tree: those of an inlined call lie under the line that makes the call. A sample
 * is the self cost of one instruction and of its innermost line. It is in the total of each
 * instruction and line on its stack, once however often they recur. All text is untrusted. */
#pragma once

#include "object/code.h"
#include "object/source_text.h"
#include "query/routines.h"

/* Each has an entry for each of the selections. */
typedef struct {
    Cost *self;
    Cost *total;
} ListingCosts;

typedef struct ListingLine {
    struct ListingLine *caller; /* NULL in the routine itself. */
    const char *function;
    const char *file;       /* NULL when unknown. */
    uint32_t number;        /* 0 when unknown. */
    uint32_t depth;         /* The number of callers. */
    uint32_t index;         /* In the listing. */
    const SourceText *text; /* NULL if the file is unknown. */
    ListingCosts costs;
} ListingLine;

typedef struct ListingInstruction {
    Instruction code;
    const Symbol *part;                      /* The function, or one of its cold parts. */
    const ListingLine *line;                 /* The innermost; NULL without debug information. */
    const struct ListingInstruction *target; /* Of a jump within the listing; else NULL. */
    ListingCosts costs;
} ListingInstruction;

typedef struct {
    const Selections *selections;
    const Routine *routine;
    ListingInstruction *instructions; /* In order of address within each part. */
    uint32_t instruction_count;
    GPtrArray *lines;   /* Of ListingLine, each after its caller. */
    GPtrArray *notices; /* Of strings: source that is missing or may be wrong. */
    GHashTable *texts;  /* From a path to its SourceText. */
    Arena arena;
} Listing;

/* The selections and the routine must outlive it. It fails if the code cannot be had. */
Listing *listing_new(const Selections *selections, const Routine *routine, Syntax syntax,
                     GError **error);
void listing_free(Listing *listing);

static inline const char *listing_line_text(const ListingLine *line)
{
    return line->text ? source_text_line(line->text, line->number) : NULL;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listing, listing_free)
