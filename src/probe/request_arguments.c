/* The values that a probe asks for. */
#include "probe/request_parser.h"

static bool parse_step(Parser *parser, AccessStep *step)
{
    if (parser_take(parser, "[")) {
        bool is_negative = parser_take(parser, "-");
        uint64_t index;
        if (!parser_number(parser, "an index", INT32_MAX, &index))
            return false;
        *step = (AccessStep){STEP_INDEX, .index = is_negative ? -(int64_t)index : (int64_t)index};
        return parser_take(parser, "]") || fail(parser, "expected ']'");
    }
    step->kind = parser_take(parser, "->") ? STEP_ARROW : STEP_MEMBER;
    if (step->kind == STEP_MEMBER && !parser_take(parser, "."))
        return fail(parser, "expected a space, '->MEMBER', '.MEMBER', '[INDEX]' or ':TYPE'");
    size_t length = parser_word_length(parser->at);
    if (!length)
        return fail(parser, "expected a member's name");
    step->member = g_strndup(parser->at, length);
    parser->at += length;
    return true;
}

static bool parse_steps(Parser *parser, GArray *steps)
{
    while (!parser_at_break(parser) && *parser->at != ':') {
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
    for (size_t length;
         (length = parser_match_length("[-+]u?(0x[[:xdigit:]]+|\\d+)\\(", parser->at)); depth++)
        parser->at += length;
    size_t length = parser_match_length("%\\w+|\\$(stack\\d*|arg\\d+|comm|COMM|retval)\\b"
                                        "|@[\\w.]*([-+]\\w+)?(?<!@)|\\\\(-?\\w+|\"[^\\s\"#;:]*\")",
                                        parser->at);
    if (!length && *parser->at == '$')
        return fail(parser, "expected $retval, $params, $vars, $comm, $stack, $stackN or $argN");
    if (!length)
        return fail(parser, "expected %%REGISTER, @SYMBOL or +OFFSET(...)");
    parser->at += length;
    for (; depth; depth--) {
        if (!parser_take(parser, ")"))
            return fail(parser, "expected ')'");
    }
    return true;
}

static bool parse_base(Parser *parser, ProbeArgument *argument)
{
    if (parser_take_word(parser, "$retval")) {
        argument->kind = ARGUMENT_RESULT;
    } else if (parser_take_word(parser, "$params")) {
        argument->kind = ARGUMENT_PARAMETERS;
    } else if (parser_take_word(parser, "$vars")) {
        argument->kind = ARGUMENT_VARIABLES;
    } else if (*parser->at && strchr("%$@+-\\", *parser->at)) {
        argument->kind = ARGUMENT_RAW;
        return parse_raw(parser);
    } else if (*parser->at == '*') {
        return fail(parser, "write NAME[0] for what a pointer points to");
    } else {
        parser_take(parser, "::");
        do {
            if (!parser_is_word_byte(*parser->at) || g_ascii_isdigit(*parser->at))
                return fail(parser, "expected a variable, %%REGISTER, $retval, $params or $vars");
            parser->at += parser_word_length(parser->at);
        } while (parser_take(parser, "::"));
    }
    return true;
}

static bool parse_cast(Parser *parser, ProbeArgument *argument)
{
    size_t length = parser_match_length("([usx](8|16|32|64)?|u?string|symbol|symstr|char|f32|f64"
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
        !parser_label(parser, "a value", "=", PROBE_VALUE_NAME_LIMIT, &argument->name))
        return false;
    const char *start = parser->at;
    if (!parse_base(parser, argument))
        return false;
    argument->base = g_strndup(start, (size_t)(parser->at - start));
    if (argument->kind != ARGUMENT_VARIABLE && strstr(argument->base, "$retval") &&
        moment == MOMENT_ARRIVAL)
        return fail_at(parser, start, "$retval is known only on return; write FUNC%%return");
    if ((argument->kind == ARGUMENT_PARAMETERS || argument->kind == ARGUMENT_VARIABLES) &&
        (argument->name || !parser_at_break(parser)))
        return fail_at(parser, argument->name ? whole : parser->at,
                       "%s stands for several values, so it takes no name, member or type",
                       argument->base);
    if (argument->kind != ARGUMENT_RAW && !parse_steps(parser, argument->steps))
        return false;
    argument->text = g_strndup(start, (size_t)(parser->at - start));
    if (parser_take(parser, ":"))
        return parse_cast(parser, argument);
    return parser_at_break(parser) || fail(parser, "expected a space or ':TYPE'");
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

bool parser_arguments(Parser *parser, ProbeRequest *request)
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
