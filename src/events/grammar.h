/* The syntax of -e, with no knowledge of which events exist:
 *
 *     list  = group {"," group}
 *     group = event | [NAME] "{" event {"," event} "}" [":" MODIFIERS]
 *     event = HEAD ["/" [term {"," term}] "/" [":"] [MODIFIERS]]
 *     term  = NAME ["=" VALUE]
 *
 * A head keeps its colons, since only a look-up can tell `cycles:u` from `probe:u`. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char *name;
    char *value; /* Without its quotes; NULL if it has none. */
} Term;

typedef struct {
    char *text; /* All of it, as it was typed. */
    char *head;
    GArray *terms;   /* Of Term; NULL if it has no slashes. */
    char *modifiers; /* Those after the terms; may be empty. */
} EventSyntax;

typedef struct {
    GArray *events;  /* Of EventSyntax; at least one. */
    char *modifiers; /* May be empty. */
    bool has_braces;
} GroupSyntax;

/* An array of GroupSyntax. */
GArray *grammar_parse(const char *text, GError **error);

/* An array of Term, from what lies between an event's slashes. */
GArray *grammar_parse_terms(const char *text, GError **error);

/* Decimal, or hexadecimal after 0x. */
bool grammar_number(const char *text, uint64_t least, uint64_t most, uint64_t *number);

/* The config of a raw event, rNNN or r0xNNN. */
bool grammar_raw(const char *text, uint64_t *config);

static inline bool grammar_is_glob(const char *text)
{
    return strpbrk(text, "*?[") != NULL;
}
