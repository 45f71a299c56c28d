/* The language of --where, parsed.
 *
 *     test  = test || test  |  test && test  |  ! test  |  ( test )
 *           | DIMENSION (== != < <= > >=) value  |  DIMENSION in set
 *           | stack has (value | set | ( test ))
 *     set   = { value, NUMBER..NUMBER, ... }
 *     value = "glob" | 'glob' | WORD | NUMBER
 *
 * A DIMENSION that is not built in is taken for a field: see fields.h.
 * In a glob, * and ? are the only special characters, and a backslash makes the next one plain. */
#pragma once

#include "query/keys.h"

typedef struct {
    int64_t number;
    bool is_share;    /* `number` is in billionths of the profile's length. */
    int nudge;        /* Added last, to leave the number itself out of a range. */
    long double real; /* For a field, in place of `number`. */
} Bound;

typedef struct {
    char *pattern; /* For `glob_matches`. NULL for a range of numbers, which includes its ends. */
    Bound low;
    Bound high;
} Choice;

typedef enum {
    EXPRESSION_ANY,
    EXPRESSION_ALL,
    EXPRESSION_NOT,
    EXPRESSION_STACK, /* Its operand holds for some place on the stack. */
    EXPRESSION_MATCH, /* The dimension's value is one of the choices. */
} ExpressionKind;

typedef struct {
    ExpressionKind kind;
    GPtrArray *operands; /* Of Expression. */
    DimensionId dimension;
    const char *field; /* The `field_name` of a dimension that is a field; else NULL. */
    size_t offset;     /* Of the dimension in the text. */
    GArray *choices;   /* Of Choice. */
} Expression;

enum {
    EXPRESSION_DEPTH_LIMIT = 100,
};

#define WHOLE_SHARE 1000000000

/* On failure, the error's code is the offset of the mistake in `text`. */
Expression *expression_parse(const char *text, GError **error);
/* For tests that have been parsed before. Joining them may have nested them past the limit. */
Expression *expression_of(const char *text);
void expression_free(Expression *expression);

/* Adds the dimensions that it asks about. */
void expression_add_keys(const Expression *expression, Keys *keys);

/* A value that matches this name and no other. Free it with g_free. */
char *expression_quote(const char *name);

bool glob_matches(const char *pattern, const char *name);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Expression, expression_free)
