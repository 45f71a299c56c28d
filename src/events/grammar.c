#include "events/grammar.h"

#include "base/error.h"

static void term_clear(void *data)
{
    Term *term = data;
    g_free(term->name);
    g_free(term->value);
}

static void event_clear(void *data)
{
    EventSyntax *event = data;
    g_free(event->text);
    g_free(event->head);
    g_clear_pointer(&event->terms, g_array_unref);
    g_free(event->modifiers);
}

static void group_clear(void *data)
{
    GroupSyntax *group = data;
    g_array_unref(group->events);
    g_free(group->modifiers);
}

static GArray *array_new(guint element_size, GDestroyNotify clear)
{
    GArray *array = g_array_new(FALSE, TRUE, element_size);
    g_array_set_clear_func(array, clear);
    return array;
}

/* The first of `stops` that is outside quotes, or the end of the text. */
static const char *find(const char *at, const char *stops)
{
    for (bool quoted = false; *at && (quoted || !strchr(stops, *at)); at++)
        quoted ^= *at == '\'';
    return at;
}

static char *stripped(const char *from, const char *to)
{
    return g_strstrip(g_strndup(from, (size_t)(to - from)));
}

static char *unquoted(const char *from, const char *to)
{
    char *text = stripped(from, to);
    size_t length = strlen(text);
    if (length >= 2 && text[0] == '\'' && text[length - 1] == '\'') {
        memmove(text, text + 1, length - 2);
        text[length - 2] = '\0';
    }
    return text;
}

GArray *grammar_parse_terms(const char *text, GError **error)
{
    g_autoptr(GArray) terms = array_new(sizeof(Term), term_clear);
    for (const char *at = text, *end = text; *end; at = end + 1) {
        const char *name_end = find(at, "=,");
        end = find(name_end, ",");
        Term term = {stripped(at, name_end), *name_end == '=' ? unquoted(name_end + 1, end) : NULL};
        g_array_append_val(terms, term);
        if (!*term.name || (term.value && !*term.value)) {
            error_format(error, 0, "a term is incomplete; write NAME or NAME=VALUE");
            return NULL;
        }
    }
    return g_steal_pointer(&terms);
}

/* The slash before a breakpoint's length opens no terms. */
static const char *find_head_end(const char *start)
{
    const char *end = find(start, "/,{}");
    bool has_length = g_str_has_prefix(start, "mem:") && end[0] == '/' && g_ascii_isdigit(end[1]);
    return has_length ? find(end + 1, "/,{}") : end;
}

static const char *skip_spaces(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

static char *take_modifiers(const char **at)
{
    const char *start = *at + (**at == ':');
    *at = find(start, ",{}");
    return stripped(start, *at);
}

static bool parse_event(const char **at, GArray *events, GError **error)
{
    g_array_set_size(events, events->len + 1);
    EventSyntax *event = &g_array_index(events, EventSyntax, events->len - 1);
    const char *start = skip_spaces(*at);
    *at = find_head_end(start);
    event->head = stripped(start, *at);
    if (!*event->head || *event->head == ':')
        return error_set(error, "an event's name is missing; 'sonde list' shows the names");
    if (**at == '/') {
        const char *closing = find(*at + 1, "/");
        if (!*closing)
            return error_set(error, "the terms of %s have no closing '/'", event->head);
        g_autofree char *terms = stripped(*at + 1, closing);
        event->terms = grammar_parse_terms(terms, error);
        if (!event->terms)
            return false;
        *at = closing + 1;
    }
    event->modifiers = take_modifiers(at);
    event->text = stripped(start, *at);
    return true;
}

static bool parse_group(const char **at, GroupSyntax *group, GError **error)
{
    const char *opening = find(*at, "/,{}");
    group->has_braces = *opening == '{';
    if (!group->has_braces) {
        group->modifiers = g_strdup("");
        return parse_event(at, group->events, error);
    }
    for (*at = opening; **at != '}';) {
        ++*at;
        if (*skip_spaces(*at) != '{' && !parse_event(at, group->events, error))
            return false;
        if (*skip_spaces(*at) == '{')
            return error_set(error, "a group cannot hold another group");
        if (!**at)
            return error_set(error, "a group has no closing '}'");
    }
    ++*at;
    group->modifiers = take_modifiers(at);
    return true;
}

GArray *grammar_parse(const char *text, GError **error)
{
    g_autoptr(GArray) groups = array_new(sizeof(GroupSyntax), group_clear);
    for (const char *at = text;; at++) {
        GroupSyntax group = {.events = array_new(sizeof(EventSyntax), event_clear)};
        bool valid = parse_group(&at, &group, error);
        g_array_append_val(groups, group);
        if (valid && !*at)
            return g_steal_pointer(&groups);
        if (valid && *at != ',')
            valid = error_set(error, "a '%c' is out of place; a group looks like {a,b}", *at);
        if (!valid) {
            g_prefix_error(error, "bad event '%s': ", text);
            return NULL;
        }
    }
}

static bool parse_digits(const char *text, guint base, uint64_t least, uint64_t most,
                         uint64_t *number)
{
    guint64 value;
    if (!g_ascii_string_to_unsigned(text, base, least, most, &value, NULL))
        return false;
    *number = value;
    return true;
}

bool grammar_number(const char *text, uint64_t least, uint64_t most, uint64_t *number)
{
    bool is_hex = g_ascii_strncasecmp(text, "0x", 2) == 0;
    return parse_digits(is_hex ? text + 2 : text, is_hex ? 16 : 10, least, most, number);
}

bool grammar_raw(const char *text, uint64_t *config)
{
    return text[0] == 'r' &&
           parse_digits(text + (g_str_has_prefix(text, "r0x") ? 3 : 1), 16, 0, UINT64_MAX, config);
}
