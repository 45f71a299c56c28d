#include "views/text/shorten.h"

#include "query/function.h"
#include "views/output.h"

#define GAP "..."

enum {
    GAP_WIDTH = sizeof GAP - 1,
    MAX_NESTING = 2, /* Of the brackets that keep their contents in a name that is too long. */
    NARROWEST_MARKED_NAME = 16,
};

static size_t character_width(const char *text)
{
    char character[8] = {0};
    memcpy(character, text, (size_t)(g_utf8_next_char(text) - text));
    return printable_width(character);
}

char *shorten_text(const char *text, size_t width)
{
    g_autofree char *whole = printable(text);
    size_t left = printable_width(whole);
    if (left <= width)
        return g_steal_pointer(&whole);
    if (width <= GAP_WIDTH)
        return g_strnfill(width, '.');

    size_t room = width - GAP_WIDTH;
    size_t used = 0;
    const char *head_end = whole;
    for (; used + character_width(head_end) <= room / 2; head_end = g_utf8_next_char(head_end))
        used += character_width(head_end);
    const char *tail = head_end;
    for (; left > room; tail = g_utf8_next_char(tail))
        left -= character_width(tail);
    return g_strdup_printf("%.*s" GAP "%s", (int)(head_end - whole), whole, tail);
}

/* The length of an operator's name at `text`, whose brackets do not nest; otherwise 1. */
static size_t token_length(const char *text)
{
    if (!g_str_has_prefix(text, "operator"))
        return g_str_has_prefix(text, "->") ? 2 : 1;
    /* A < after any other sign opens the arguments, as in operator-<int>. */
    size_t length = strlen("operator") + strspn(text + strlen("operator"), "<");
    return length + strspn(text + length, ">=-");
}

/* Empties the brackets that lie within `nesting` others. Rust's leading "<Type as Trait>" is part
 * of the name and not an argument. */
static char *empty_brackets(const char *name, int nesting)
{
    GString *text = g_string_new(NULL);
    int depth = name[0] == '<' ? -1 : 0;
    for (const char *next = name; *next; next += token_length(next)) {
        if ((*next == '>' || *next == ')') && depth > 0)
            depth--;
        if (depth <= nesting)
            g_string_append_len(text, next, (gssize)token_length(next));
        if ((*next == '<' || *next == '(') && depth++ == nesting && next[1] != ')')
            g_string_append(text, GAP);
    }
    return g_string_free(text, FALSE);
}

static char *shorten_name(const char *name, size_t width)
{
    g_autofree char *whole = printable(name);
    g_autofree char *text = g_strdup(whole);
    for (int nesting = MAX_NESTING; nesting >= 0 && printable_width(text) > width; nesting--) {
        g_free(text);
        text = empty_brackets(whole, nesting);
    }
    if (printable_width(text) <= width)
        return g_steal_pointer(&text);

    const char *scope = text;
    for (size_t left = printable_width(text); *scope; scope = g_utf8_next_char(scope)) {
        if (GAP_WIDTH + left <= width && g_str_has_prefix(scope, "::"))
            return g_strconcat(GAP, scope, NULL);
        left -= character_width(scope);
    }
    return shorten_text(text, width);
}

char *shorten_function(const char *name, size_t width)
{
    if (!g_str_has_suffix(name, INLINED_MARK))
        return shorten_name(name, width);
    g_autofree char *bare = g_strndup(name, strlen(name) - strlen(INLINED_MARK));
    g_autofree char *whole = printable(bare);
    if (width < MIN(printable_width(whole), NARROWEST_MARKED_NAME) + strlen(INLINED_MARK))
        return shorten_name(bare, width);
    g_autofree char *shortened = shorten_name(bare, width - strlen(INLINED_MARK));
    return g_strconcat(shortened, INLINED_MARK, NULL);
}
