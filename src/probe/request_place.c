/* The place of a probe: a function, a line, an address or a marker. */
#include "probe/request_parser.h"

/* The length of a C++ operator's name at `at`, or 0. Its signs mean nothing to the parser. */
static size_t operator_length(const char *start, const char *at)
{
    if (!g_str_has_prefix(at, "operator") || (at > start && at[-1] != ':'))
        return 0;
    size_t length =
        parser_match_length("operator ?(\\(\\)|\\[\\]|<=>|->\\*?|<<=?|>>=?|&&|\\|\\||\\+\\+|--"
                            "|[-+*/^&|!=<>]=?|%(?!return|latency)=?|[~,]|\"\" ?\\w+"
                            "|(?<= )(new|delete)\\b( ?\\[\\])?)( (?=<))?",
                            at);
    /* A conversion is always a member, which tells it from a C function with an argument. */
    if (!length && at > start)
        length =
            parser_match_length("operator( (const|unsigned|signed|long|short)(?= (const|unsigned"
                                "|signed|long|short|int|char|double)\\b))* (const )?\\w+( const)?",
                                at);
    return length;
}

static bool ends_name(const char *start, const char *at)
{
    if (*at == '+')
        return at[1] != '+' && (at == start || at[-1] != '+'); /* As in "include/c++/12". */
    if (*at == '%')
        return !g_ascii_isdigit(at[1]); /* Go writes a dot in a package's name as "%2e". */
    return strchr(BLANKS ":@;=", *at);
}

static bool parse_quoted(Parser *parser, GString *name)
{
    const char *end = strchr(parser->at + 1, *parser->at);
    if (!end)
        return fail(parser, "this quote is never closed");
    g_string_append_len(name, parser->at + 1, end - parser->at - 1);
    parser->at = end + 1;
    return true;
}

/* How much of the name at `at` goes together, with no bracket in it counted. */
static size_t piece_length(const char *start, const char *at)
{
    if (g_str_has_prefix(at, "::") || g_str_has_prefix(at, "->"))
        return 2;
    if (at > start && at[-1] == ')' && g_str_has_prefix(at, " const") &&
        !parser_is_word_byte(at[6]))
        return strlen(" const");
    return operator_length(start, at);
}

/* A function or a file. Within brackets or quotes, or after a backslash, nothing ends it. */
static bool parse_name(Parser *parser, GString *name)
{
    static const char openers[] = "<([{";
    static const char closers[] = ">)]}";
    const char *start = parser->at;
    g_autoptr(GPtrArray) open = g_ptr_array_new();
    while (*parser->at) {
        const char *at = parser->at;
        size_t length = piece_length(start, at);
        if (length) {
            /* It is taken whole. */
        } else if (*at == '\\') {
            if (!at[1])
                return fail(parser, "nothing follows this backslash");
            parser->at++;
        } else if (!open->len && (*at == '"' || *at == '\'')) {
            if (!parse_quoted(parser, name))
                return false;
            continue;
        } else if (strchr(openers, *at)) {
            g_ptr_array_add(open, (char *)at);
        } else if (strchr(closers, *at)) {
            const char *opener = open->len ? g_ptr_array_steal_index(open, open->len - 1) : "";
            if (*opener != openers[strchr(closers, *at) - closers])
                return fail(parser, "this '%c' closes nothing; put an odd name in quotes", *at);
        } else if (!open->len && ends_name(start, at)) {
            break;
        }
        g_string_append_len(name, parser->at, (gssize)MAX(length, 1));
        parser->at += MAX(length, 1);
    }
    const char *opener = open->len ? open->pdata[open->len - 1] : NULL;
    return !opener || fail_at(parser, opener, "this '%c' is never closed", *opener);
}

/* Go's functions have dots and slashes too, so it takes a known ending to make a file. */
bool probe_is_file_name(const char *name)
{
    return parser_match_length(
               "(?i)[^(<]*\\.([ch](c|h|pp|xx|\\+\\+)?|i(n[cl]|pp|xx)|tcc|def|rs|go|s|asm"
               "|cuh?|cppm|mm|zig|ad[bs]|f\\d\\d|pas|swift|nim|pyx|yy|ll)$",
               name) ||
           parser_match_length("(?!main\\.)[^(<]*\\.[dfFlmy]$|[^(<]*/[^.]*$", name);
}

/* Where each part of a place was written; NULL if it was not. */
typedef struct {
    const char *file;
    const char *line;
    const char *offset;
    const char *moment;
} Parts;

static bool note_part(Parser *parser, const char **part, const char *what)
{
    if (*part)
        return fail(parser, "a place has only one %s", what);
    *part = parser->at++;
    return true;
}

static bool parse_file(Parser *parser, ProbePlace *place)
{
    g_autoptr(GString) file = g_string_new(NULL);
    if (!parse_name(parser, file))
        return false;
    place->file = g_strdup(file->str);
    return file->len || fail(parser, "expected a source file after '@'");
}

static bool parse_moment(Parser *parser, ProbePlace *place)
{
    if (parser_take_word(parser, "return"))
        place->moment = MOMENT_RETURN;
    else if (parser_take_word(parser, "latency"))
        place->moment = MOMENT_LATENCY;
    else
        return fail(parser, "expected 'return' or 'latency' after '%%'");
    return true;
}

static bool parse_part(Parser *parser, ProbePlace *place, Parts *parts)
{
    uint64_t line = 0;
    switch (*parser->at) {
    case '@':
        return note_part(parser, &parts->file, "file") && parse_file(parser, place);
    case '+':
        return note_part(parser, &parts->offset, "offset") &&
               parser_number(parser, "an offset", UINT32_MAX, &place->offset);
    case '%':
        return note_part(parser, &parts->moment, "%return or %latency") &&
               parse_moment(parser, place);
    case ':':
        if (!note_part(parser, &parts->line, "line") ||
            !parser_number(parser, "a line", INT32_MAX, &line))
            return false;
        place->line = (uint32_t)line;
        return true;
    case ';':
        return fail(parser, "a line cannot be given by its text; give its number, which -L shows");
    default:
        return fail(parser, "expected a space, '@FILE', ':LINE', '+OFFSET' or '%%return'");
    }
}

static bool settle_kind(Parser *parser, const char *start, const Parts *parts, ProbePlace *place)
{
    if (parts->line && parts->offset)
        return fail_at(parser, MAX(parts->line, parts->offset),
                       "a place has a line or an offset, not both");
    if (parts->moment && (parts->line || place->offset))
        return fail_at(parser, parts->moment,
                       "only a whole function returns; leave out the line or offset");
    if (parts->line && !parts->file && probe_is_file_name(place->function))
        place->file = g_steal_pointer(&place->function);
    else if (!*place->function && parts->file && parts->line)
        g_clear_pointer(&place->function, g_free);

    if (!place->function) {
        place->kind = PLACE_FILE_LINE;
        return place->line || fail_at(parser, parts->line + 1, "a file's lines count from 1");
    }
    place->kind = parts->line ? PLACE_FUNCTION_LINE : PLACE_FUNCTION;
    return *place->function || fail_at(parser, start, "expected a function, or FILE:LINE");
}

static bool parse_marker(Parser *parser, ProbePlace *place)
{
    place->kind = PLACE_MARKER;
    parser_take(parser, "%");
    size_t length = strcspn(parser->at, BLANKS ":");
    if (parser->at[length] == ':') {
        length -= parser_take(parser, "sdt_") ? strlen("sdt_") : 0;
        if (!length)
            return fail(parser, "expected a marker's provider");
        place->provider = g_strndup(parser->at, length);
        parser->at += length + 1;
    } else {
        place->provider = g_strdup("*");
    }
    length = strcspn(parser->at, BLANKS ":%+@");
    if (!length)
        return fail(parser, "expected a marker's name, as in %%PROVIDER:NAME");
    place->function = g_strndup(parser->at, length);
    parser->at += length;
    return parser_at_break(parser) || fail(parser, "a marker has no file, line, offset or return");
}

bool parser_place(Parser *parser, ProbePlace *place)
{
    const char *start = parser->at;
    Parts parts = {0};
    if (parser_match_length("%(?!(return|latency)(\\s|$))|sdt_[^\\s:@]+:[^\\d:]", start))
        return parse_marker(parser, place);
    if (parser_match_length("0[xX]", start)) {
        place->kind = PLACE_ADDRESS;
        return parser_number(parser, "an address", UINT64_MAX, &place->offset) &&
               (!parser_take(parser, "%") || parse_moment(parser, place)) &&
               (parser_at_break(parser) || fail(parser, "an address has no file, line or offset"));
    }
    g_autoptr(GString) name = g_string_new(NULL);
    if (!parse_name(parser, name))
        return false;
    place->function = g_strdup(name->str);
    while (!parser_at_break(parser)) {
        if (!parse_part(parser, place, &parts))
            return false;
    }
    return settle_kind(parser, start, &parts, place);
}
