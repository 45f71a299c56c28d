/* The code of one out-of-line function: the copies of other functions that were inlined into it,
 * and the rows of the line table that each accounts for. It lasts as long as the binary. */
#pragma once

#include "probe/sites.h"
#include "probe/units.h"

typedef struct {
    const char *path; /* NULL when unknown. */
    uint32_t line;
    uint32_t column;
} Position;

/* The function itself, or an inlined copy. */
typedef struct Instance {
    struct Body *body;
    struct Instance *caller; /* NULL for the function itself. */
    Dwarf_Die die;
    GArray *blocks; /* Of Dwarf_Die: the caller's blocks around it, outermost first; or NULL. */
    GArray *spans;  /* Of Span. An inlined copy may have none left. */
    uint64_t entry; /* 0 unless the compiler tells. */
    uint32_t entry_view;
    Position declared;
    Position called;
} Instance;

typedef struct Body {
    Unit *unit;
    GPtrArray *instances; /* The function itself is first, and a caller precedes its callees. */
    RangeIndex ranges;    /* The values are positions in `instances`. */
    GArray *rows;         /* See `body_rows`. */
    /* Optimising, gcc marks where each statement begins with a row of its own, which may have no
     * code. Other compilers' rows only label instructions. Known with the rows. */
    bool has_markers;
    GArray *steps; /* Kept for probe/steps.h. */
} Body;

Body *body_of(Unit *unit, Dwarf_Die *function);

/* NULL if no DWARF covers the address. */
Body *body_at(Units *units, uint64_t address);

/* Of LineRow, in order. */
const GArray *body_rows(Body *body);

/* The innermost instance whose code is at `address`. */
Instance *body_instance_at(const Body *body, uint64_t address);

/* That row is the function's own, though clang may count it to a call that was inlined first. */
bool body_row_is_prologue(const Body *body, const LineRow *row);

/* The instance that a row's line belongs to, whoever's code follows the row. */
Instance *body_row_owner(Body *body, const LineRow *row);

bool instance_covers(const Instance *instance, uint64_t address);

/* gcc splits a function to inline its head, and may inline the rest back as a copy that is called
 * from its own declaration. That is no call. */
bool instance_is_bogus(const Instance *instance);

/* As the source writes it; NULL if it has none. */
const char *instance_name(Instance *instance);

Site instance_site(Instance *instance, uint64_t address);
