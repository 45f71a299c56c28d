#include "probe/request.h"

#include "base/error.h"

typedef struct {
    const char *text;
    const char *at;
    GError **error;
} Parser;

#define fail_at(parser, where, ...)                                                                \
    error_set_code((parser)->error, (int)((where) - (parser)->text), __VA_ARGS__)
#define fail(parser, ...) fail_at((parser), (parser)->at, __VA_ARGS__)

#define BLANKS " \t\r\n"

/* Bytes past ASCII count, since compilers allow them in names. */
static bool is_word_byte(char byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (is_word_byte(text[length]))
        length++;
    return length;
}

static bool at_break(const Parser *parser)
{
    return strchr(BLANKS, *parser->at);
}

static bool take(Parser *parser, const char *text)
{
    bool found = g_str_has_prefix(parser->at, text);
    parser->at += found ? strlen(text) : 0;
    return found;
}

static bool take_word(Parser *parser, const char *word)
{
    return g_str_has_prefix(parser->at, word) && !is_word_byte(parser->at[strlen(word)]) &&
           take(parser, word);
}

/* The length of the match of `pattern` at the start of `text`, or 0. */
static size_t match_length(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_ANCHORED, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int end = 0;
    if (g_regex_match(regex, text, 0, &match))
        g_match_info_fetch_pos(match, 0, NULL, &end);
    return (size_t)end;
}

static bool parse_number(Parser *parser, const char *what, uint64_t most, uint64_t *number)
{
    const char *start = parser->at;
    unsigned base = take(parser, "0x") || take(parser, "0X") ? 16 : 10;
    g_autofree char *digits = g_strndup(parser->at, word_length(parser->at));
    g_autoptr(GError) cause = NULL;
    parser->at += strlen(digits);
    if (g_ascii_string_to_unsigned(digits, base, 0, most, number, &cause))
        return true;
    if (cause->code == G_NUMBER_PARSER_ERROR_OUT_OF_BOUNDS)
        return fail_at(parser, start, "this is too large for %s", what);
    return fail_at(parser, start, "expected %s, as a number", what);
}

/* A name that the kernel is given, up to the next of `stops`. */
static bool parse_label(Parser *parser, const char *what, const char *stops, size_t most,
                        char **label)
{
    size_t length = strcspn(parser->at, stops);
    size_t legal = match_length("[A-Za-z_]\\w*", parser->at);
    if (!legal || legal < length)
        return fail_at(parser, parser->at + legal,
                       "the name of %s is a letter or '_', then letters, digits and '_'", what);
    if (length > most)
        return fail_at(parser, parser->at + most, "the name of %s has at most %zu characters", what,
                       most);
    *label = g_strndup(parser->at, length);
    parser->at += length + 1;
    return true;
}

/* The length of a C++ operator's name at `at`, or 0. Its signs mean nothing to the parser. */
static size_t operator_length(const char *start, const char *at)
{
    if (!g_str_has_prefix(at, "operator") || (at > start && at[-1] != ':'))
        return 0;
    size_t length = match_length("operator ?(\\(\\)|\\[\\]|<=>|->\\*?|<<=?|>>=?|&&|\\|\\||\\+\\+|--"
                                 "|[-+*/^&|!=<>]=?|%(?!return|latency)=?|[~,]|\"\" ?\\w+"
                                 "|(?<= )(new|delete)\\b( ?\\[\\])?)( (?=<))?",
                                 at);
    /* A conversion is always a member, which tells it from a C function with an argument. */
    if (!length && at > start)
        length = match_length("operator( (const|unsigned|signed|long|short)(?= (const|unsigned"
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
    if (at > start && at[-1] == ')' && g_str_has_prefix(at, " const") && !is_word_byte(at[6]))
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
    return match_length("(?i)[^(<]*\\.([ch](c|h|pp|xx|\\+\\+)?|i(n[cl]|pp|xx)|tcc|def|rs|go|s|asm"
                        "|cuh?|cppm|mm|zig|ad[bs]|f\\d\\d|pas|swift|nim|pyx|yy|ll)$",
                        name) ||
           match_length("(?!main\\.)[^(<]*\\.[dfFlmy]$|[^(<]*/[^.]*$", name);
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
    if (take_word(parser, "return"))
        place->moment = MOMENT_RETURN;
    else if (take_word(parser, "latency"))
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
               parse_number(parser, "an offset", UINT32_MAX, &place->offset);
    case '%':
        return note_part(parser, &parts->moment, "%return or %latency") &&
               parse_moment(parser, place);
    case ':':
        if (!note_part(parser, &parts->line, "line") ||
            !parse_number(parser, "a line", INT32_MAX, &line))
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
    take(parser, "%");
    size_t length = strcspn(parser->at, BLANKS ":");
    if (parser->at[length] == ':') {
        length -= take(parser, "sdt_") ? strlen("sdt_") : 0;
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
    return at_break(parser) || fail(parser, "a marker has no file, line, offset or return");
}

static bool parse_place(Parser *parser, ProbePlace *place)
{
    const char *start = parser->at;
    Parts parts = {0};
    if (match_length("%(?!(return|latency)(\\s|$))|sdt_[^\\s:@]+:[^\\d:]", start))
        return parse_marker(parser, place);
    if (match_length("0[xX]", start)) {
        place->kind = PLACE_ADDRESS;
        return parse_number(parser, "an address", UINT64_MAX, &place->offset) &&
               (!take(parser, "%") || parse_moment(parser, place)) &&
               (at_break(parser) || fail(parser, "an address has no file, line or offset"));
    }
    g_autoptr(GString) name = g_string_new(NULL);
    if (!parse_name(parser, name))
        return false;
    place->function = g_strdup(name->str);
    while (!at_break(parser)) {
        if (!parse_part(parser, place, &parts))
            return false;
    }
    return settle_kind(parser, start, &parts, place);
}

static bool parse_event_name(Parser *parser, ProbeRequest *request)
{
    size_t length = strcspn(parser->at, BLANKS "=;<(\"'\\");
    if (parser->at[length] != '=' || match_length("(\\S*::)?operator[^\\w\\s]*=", parser->at))
        return true;
    if (memchr(parser->at, ':', length) &&
        !parse_label(parser, "a group", ":", PROBE_EVENT_NAME_LIMIT, &request->group))
        return false;
    return parse_label(parser, "an event", "=", PROBE_EVENT_NAME_LIMIT, &request->event);
}

static bool parse_step(Parser *parser, AccessStep *step)
{
    if (take(parser, "[")) {
        bool is_negative = take(parser, "-");
        uint64_t index;
        if (!parse_number(parser, "an index", INT32_MAX, &index))
            return false;
        *step = (AccessStep){STEP_INDEX, .index = is_negative ? -(int64_t)index : (int64_t)index};
        return take(parser, "]") || fail(parser, "expected ']'");
    }
    step->kind = take(parser, "->") ? STEP_ARROW : STEP_MEMBER;
    if (step->kind == STEP_MEMBER && !take(parser, "."))
        return fail(parser, "expected a space, '->MEMBER', '.MEMBER', '[INDEX]' or ':TYPE'");
    size_t length = word_length(parser->at);
    if (!length)
        return fail(parser, "expected a member's name");
    step->member = g_strndup(parser->at, length);
    parser->at += length;
    return true;
}

static bool parse_steps(Parser *parser, GArray *steps)
{
    while (!at_break(parser) && *parser->at != ':') {
        AccessStep step = {0};
        if (!parse_step(parser, &step))
            return false;
        g_array_append_val(steps, step);
    }
    return true;
}

/* The kernel judges what it means. This keeps out what would end or split its line. */
static bool parse_raw(Parser *parser)
{
    size_t depth = 0;
    for (size_t length; (length = match_length("[-+]u?(0x[[:xdigit:]]+|\\d+)\\(", parser->at));
         depth++)
        parser->at += length;
    size_t length = match_length("%\\w+|\\$(stack\\d*|arg\\d+|comm|COMM|retval)\\b"
                                 "|@[\\w.]*([-+]\\w+)?(?<!@)|\\\\(-?\\w+|\"[^\\s\"#;:]*\")",
                                 parser->at);
    if (!length && *parser->at == '$')
        return fail(parser, "expected $retval, $params, $vars, $comm, $stack, $stackN or $argN");
    if (!length)
        return fail(parser, "expected %%REGISTER, @SYMBOL or +OFFSET(...)");
    parser->at += length;
    for (; depth; depth--) {
        if (!take(parser, ")"))
            return fail(parser, "expected ')'");
    }
    return true;
}

static bool parse_base(Parser *parser, ProbeArgument *argument)
{
    if (take_word(parser, "$retval")) {
        argument->kind = ARGUMENT_RESULT;
    } else if (take_word(parser, "$params")) {
        argument->kind = ARGUMENT_PARAMETERS;
    } else if (take_word(parser, "$vars")) {
        argument->kind = ARGUMENT_VARIABLES;
    } else if (*parser->at && strchr("%$@+-\\", *parser->at)) {
        argument->kind = ARGUMENT_RAW;
        return parse_raw(parser);
    } else if (*parser->at == '*') {
        return fail(parser, "write NAME[0] for what a pointer points to");
    } else {
        take(parser, "::");
        do {
            if (!is_word_byte(*parser->at) || g_ascii_isdigit(*parser->at))
                return fail(parser, "expected a variable, %%REGISTER, $retval, $params or $vars");
            parser->at += word_length(parser->at);
        } while (take(parser, "::"));
    }
    return true;
}

static bool parse_cast(Parser *parser, ProbeArgument *argument)
{
    size_t length = match_length("([usx](8|16|32|64)?|u?string|symbol|symstr|char|f32|f64"
                                 "|b\\d+@\\d+/\\d+)(\\[\\d+\\])?(?=\\s|$)",
                                 parser->at);
    if (!length)
        return fail(parser, "expected a type: u8 to u64, s8 to s64, x8 to x64, u, s, x, f32, f64, "
                            "char, string, ustring, symbol or bWIDTH@OFFSET/SIZE");
    argument->cast = g_strndup(parser->at, length);
    parser->at += length;
    return true;
}

static bool parse_argument(Parser *parser, Moment moment, ProbeArgument *argument)
{
    const char *whole = parser->at;
    if (whole[strcspn(whole, BLANKS "=\"")] == '=' &&
        !parse_label(parser, "a value", "=", PROBE_VALUE_NAME_LIMIT, &argument->name))
        return false;
    const char *start = parser->at;
    if (!parse_base(parser, argument))
        return false;
    argument->base = g_strndup(start, (size_t)(parser->at - start));
    if (argument->kind != ARGUMENT_VARIABLE && strstr(argument->base, "$retval") &&
        moment == MOMENT_ARRIVAL)
        return fail_at(parser, start, "$retval is known only on return; write FUNC%%return");
    if ((argument->kind == ARGUMENT_PARAMETERS || argument->kind == ARGUMENT_VARIABLES) &&
        (argument->name || !at_break(parser)))
        return fail_at(parser, argument->name ? whole : parser->at,
                       "%s stands for several values, so it takes no name, member or type",
                       argument->base);
    if (argument->kind != ARGUMENT_RAW && !parse_steps(parser, argument->steps))
        return false;
    argument->text = g_strndup(start, (size_t)(parser->at - start));
    if (take(parser, ":"))
        return parse_cast(parser, argument);
    return at_break(parser) || fail(parser, "expected a space or ':TYPE'");
}

static void clear_step(void *step)
{
    g_free(((AccessStep *)step)->member);
}

ProbeArgument *probe_argument_new(void)
{
    ProbeArgument *argument = g_new0(ProbeArgument, 1);
    argument->steps = g_array_new(FALSE, FALSE, sizeof(AccessStep));
    g_array_set_clear_func(argument->steps, clear_step);
    return argument;
}

void probe_argument_free(ProbeArgument *argument)
{
    g_free(argument->text);
    g_free(argument->name);
    g_free(argument->base);
    g_free(argument->cast);
    g_array_unref(argument->steps);
    g_free(argument);
}

static bool parse_arguments(Parser *parser, ProbeRequest *request)
{
    while (*(parser->at += strspn(parser->at, BLANKS))) {
        const char *start = parser->at;
        if (request->arguments->len == PROBE_ARGUMENT_LIMIT)
            return fail(parser, "a probe has at most %d arguments", PROBE_ARGUMENT_LIMIT);
        ProbeArgument *argument = probe_argument_new();
        g_ptr_array_add(request->arguments, argument);
        if (!parse_argument(parser, request->place.moment, argument))
            return false;
        for (guint i = 0; argument->name && i + 1 < request->arguments->len; i++) {
            const ProbeArgument *earlier = request->arguments->pdata[i];
            if (g_strcmp0(earlier->name, argument->name) == 0)
                return fail_at(parser, start, "two values are named '%s'", argument->name);
        }
    }
    return true;
}

ProbeRequest *probe_request_parse(const char *text, GError **error)
{
    if (strlen(text) > PROBE_TEXT_LIMIT) {
        error_format(error, PROBE_TEXT_LIMIT, "a probe has at most %d bytes", PROBE_TEXT_LIMIT);
        return NULL;
    }
    Parser parser = {text, text + strspn(text, BLANKS), error};
    g_autoptr(ProbeRequest) request = g_new0(ProbeRequest, 1);
    request->text = g_strdup(text);
    request->arguments = g_ptr_array_new_with_free_func((GDestroyNotify)probe_argument_free);
    if (!parse_event_name(&parser, request) || !parse_place(&parser, &request->place) ||
        !parse_arguments(&parser, request))
        return NULL;
    return g_steal_pointer(&request);
}

void probe_request_free(ProbeRequest *request)
{
    if (!request)
        return;
    g_free(request->text);
    g_free(request->group);
    g_free(request->event);
    g_free(request->place.function);
    g_free(request->place.file);
    g_free(request->place.provider);
    g_ptr_array_unref(request->arguments);
    g_free(request);
}
