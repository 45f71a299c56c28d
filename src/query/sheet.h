/* A table of typed cells: what a query hands to the views that print any table. */
#pragma once

#include "query/cost.h"
#include "query/keys.h"

typedef enum {
    CELLS_TEXT,     /* Untrusted. */
    CELLS_FUNCTION, /* The same, but it is shortened as a function's name is. */
    CELLS_INTEGER,  /* An id or a position. */
    CELLS_AMOUNT,   /* In the column's unit. */
    CELLS_PERCENT,
    CELLS_CHANGE, /* A percentage with its sign. */
    CELLS_REAL,
    CELLS_FLAG,
    CELLS_BAR, /* For people: a percentage of the longest bar. */
} CellKind;

typedef enum {
    FOR_ALL,
    FOR_PEOPLE,
    FOR_PROGRAMS,
} Audience;

typedef struct {
    const char *name;    /* For programs. */
    const char *heading; /* For people. */
    CellKind kind;
    Unit unit;
    Audience audience;
    bool is_indented; /* For people, by the row's depth. */
} SheetColumn;

static inline bool column_is_text(const SheetColumn *column)
{
    return column->kind == CELLS_TEXT || column->kind == CELLS_FUNCTION;
}

typedef struct {
    bool is_known;
    union {
        const char *text;
        int64_t integer; /* For a flag too. */
        uint64_t amount;
        double real;
    };
} Cell;

/* What a row is about, for a view that lets the user go on from it. It points into the catalog. */
typedef struct {
    const Function *function; /* NULL unless the row lies in one function. */
    const Place *place;       /* One of the row's, or NULL. */
    Context context;          /* The same, as far as the row's keys tell contexts apart. */
    const Keys *keys;         /* Those that it is a row of; NULL unless it is in a flat list. */
} Topic;

typedef struct {
    const char *name;    /* A literal. */
    const char *caption; /* For people, and untrusted; NULL for none. */
    GArray *columns;     /* Of SheetColumn. */
    GArray *cells;       /* Of Cell, row by row. */
    GArray *depths;      /* Of uint32_t, for each row. */
    GArray *topics;      /* Of Topic, for each row. */
    Cost kept;           /* What the lens keeps of the first measure's `whole`. */
    Cost whole;
    Arena arena;
} Sheet;

/* For a heading or a sentence. Free it with g_free. */
char *capitalised(const char *text);

Sheet *sheet_new(const char *name);
Sheet *sheet_new_with_columns(const char *name, const SheetColumn *columns, size_t count);
void sheet_free(Sheet *sheet);

/* All columns come before the first row. Strings are copied, here and below. */
void sheet_add_column(Sheet *sheet, SheetColumn column);
void sheet_set_caption(Sheet *sheet, const char *caption);

/* Then give it a cell for each column. */
void sheet_begin_row(Sheet *sheet, uint32_t depth);
void sheet_add_text(Sheet *sheet, const char *text); /* NULL is unknown. */
void sheet_add_integer(Sheet *sheet, int64_t integer);
void sheet_add_amount(Sheet *sheet, uint64_t amount);
void sheet_add_real(Sheet *sheet, double real); /* What is not finite is unknown. */
void sheet_add_unknown(Sheet *sheet);
void sheet_set_topic(Sheet *sheet, Topic topic);

/* Drops the rows after the first so many. */
void sheet_keep_rows(Sheet *sheet, uint32_t count);

static inline const SheetColumn *sheet_column(const Sheet *sheet, uint32_t column)
{
    return &g_array_index(sheet->columns, SheetColumn, column);
}

static inline uint32_t sheet_row_count(const Sheet *sheet)
{
    return sheet->depths->len;
}

static inline const Cell *sheet_cell(const Sheet *sheet, uint32_t row, uint32_t column)
{
    return &g_array_index(sheet->cells, Cell, (size_t)row * sheet->columns->len + column);
}

static inline Topic sheet_topic(const Sheet *sheet, uint32_t row)
{
    return g_array_index(sheet->topics, Topic, row);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sheet, sheet_free)
