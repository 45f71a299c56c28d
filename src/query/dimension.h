/* The ways to tell samples apart. Each is declared once, in `dimensions`. */
#pragma once

#include "query/catalog.h"

/* What a sample has in common with all the places on its stack. */
typedef struct {
    TaskId task;
    int32_t cpu;
} Context;

typedef enum {
    SCOPE_CONTEXT,
    SCOPE_PLACE,
} Scope;

/* What a dimension is asked about: a context or a place, as its scope says. */
typedef struct {
    const Catalog *catalog;
    Context context;
    const Place *place;
    bool without_object; /* Nothing else in the row says which object this is. */
} Subject;

/* It reads as prefix, text, suffix, and sorts by rank and then text. */
typedef struct {
    int64_t rank;
    const char *text;     /* Untrusted. */
    const char *prefix;   /* A literal, or NULL. */
    const char *suffix;   /* A literal, or NULL. */
    const void *identity; /* Tells apart things that have the same name. */
} Value;

typedef struct {
    const char *name;
    const char *alias; /* NULL for none. */
    const char *heading;
    Scope scope;
    bool needs_lines;
    bool ragged; /* perf does not pad it at the end of a line. */
    /* The value's text may lie in `scratch`. */
    Value (*describe)(const Subject *subject, GString *scratch);
} Dimension;

typedef enum {
    DIMENSION_COMMAND,
    DIMENSION_PID,
    DIMENSION_THREAD,
    DIMENSION_PROCESS,
    DIMENSION_CPU,
    DIMENSION_OBJECT,
    DIMENSION_FUNCTION,
    DIMENSION_ADDRESS,
    DIMENSION_LINE,
    DIMENSION_FILE,
    DIMENSION_COUNT,
} DimensionId;

extern const Dimension dimensions[DIMENSION_COUNT];

/* No dimension comes twice. */
typedef struct {
    uint32_t count;
    DimensionId ids[DIMENSION_COUNT];
} Keys;

/* Appends the dimensions that a list such as "comm,dso,sym" names. As in perf, the start of a name
 * will do. */
bool keys_parse(Keys *keys, const char *list, GError **error);

/* Unless it is there already. */
void keys_add(Keys *keys, DimensionId id);
bool keys_need_lines(const Keys *keys);

int value_compare(const Value *first, const Value *second);
