#include "query/expression.h"

#include "base/error.h"
#include "query/fields.h"

#include <math.h>

/* A bare word ends at any of these. */
#define DELIMITERS " \t\r\n(){},&|!=<>\"'"

typedef struct {
    const char *text;
    const char *next;
    uint32_t depth_left;
    bool in_stack;
    GError **error;
} Parser;

#define refuse(parser, place, ...)                                                                 \
    error_set_code((parser)->error, (int)((place) - (parser)->text), __VA_ARGS__)

static void choice_clear(void *data)
{
    g_free(((Choice *)data)->pattern);
}

static Expression *expression_new(ExpressionKind kind, Expression *operand)
{
    Expression *expression = g_new(Expression, 1);
    *expression = (Expression){
        .kind = kind,
        .operands = g_ptr_array_new_with_free_func((GDestroyNotify)expression_free),
        .choices = g_array_new(FALSE, FALSE, sizeof(Choice)),
    };
    g_array_set_clear_func(expression->choices, choice_clear);
    if (operand)
        g_ptr_array_add(expression->operands, operand);
    return expression;
}

void expression_free(Expression *expression)
{
    g_ptr_array_unref(expression->operands);
    g_array_unref(expression->choices);
    g_free(expression);
}

static const char *here(Parser *parser)
{
    while (g_ascii_isspace(*parser->next))
        parser->next++;
    return parser->next;
}

static bool take(Parser *parser, const char *token)
{
    size_t length = strlen(token);
    bool is_word = g_ascii_isalpha(token[0]);
    if (strncmp(here(parser), token, length) != 0 ||
        (is_word && !strchr(DELIMITERS, parser->next[length])))
        return false;
    parser->next += length;
    return true;
}

static char *take_word(Parser *parser)
{
    size_t length = strcspn(here(parser), DELIMITERS);
    parser->next += length;
    return g_strndup(parser->next - length, length);
}

/* Backslashes stay, for the glob to read. */
static bool take_string(Parser *parser, char **pattern)
{
    const char *start = parser->next;
    const char *end = start + 1;
    while (*end && *end != *start)
        end += end[0] == '\\' && end[1] ? 2 : 1;
    if (!*end)
        return refuse(parser, start, "this quote is never closed");
    *pattern = g_strndup(start + 1, (size_t)(end - start - 1));
    parser->next = end + 1;
    return true;
}

static bool read_time(const char *word, Bound *bound)
{
    static const struct {
        const char *suffix;
        long double scale;
    } units[] = {
        {"", 1e9L},  {"s", 1e9L},  {"ms", 1e6L},   {"us", 1e3L},
        {"ns", 1.L}, {"m", 60e9L}, {"h", 3600e9L}, {"%", WHOLE_SHARE / 100.L},
    };
    size_t length = strspn(word, G_CSET_DIGITS ".");
    g_autofree char *digits = g_strndup(word, length);
    char *end;
    long double number = strtold(digits, &end);
    for (size_t i = 0; length && !*end && i < G_N_ELEMENTS(units); i++) {
        if (g_str_equal(word + length, units[i].suffix) && number * units[i].scale < 0x1p62L) {
            *bound = (Bound){llroundl(number * units[i].scale), word[length] == '%'};
            return true;
        }
    }
    return false;
}

static bool read_real(const char *word, Bound *bound)
{
    char *end;
    bound->real = strtold(word, &end);
    return end > word && !*end && !g_ascii_isalpha(*word);
}

static bool read_number(const char *word, Numbers numbers, Bound *bound)
{
    *bound = (Bound){0};
    if (numbers == NUMBERS_REAL)
        return read_real(word, bound);
    if (numbers == NUMBERS_TIME)
        return read_time(word, bound);
    return numbers == NUMBERS_WHOLE &&
           g_ascii_string_to_signed(word, 10, -INT64_MAX / 2, INT64_MAX / 2, &bound->number, NULL);
}

static bool read_range(const char *word, Numbers numbers, Choice *choice)
{
    g_auto(GStrv) ends = g_strsplit(word, "..", 2);
    return ends[0] && read_number(ends[0], numbers, &choice->low) &&
           read_number(ends[ends[1] ? 1 : 0], numbers, &choice->high);
}

static bool refuse_value(Parser *parser, const char *place, const Dimension *dimension)
{
    if (dimension->numbers == NUMBERS_TIME)
        return refuse(parser, place, "expected a time, such as 1.5s, 200ms or 10%%");
    return refuse(parser, place, "expected a %snumber",
                  dimension->numbers == NUMBERS_WHOLE ? "whole " : "");
}

static bool add_choice(Parser *parser, Expression *match, Choice choice, const char *place)
{
    g_array_append_val(match->choices, choice);
    bool has_share = !choice.pattern && (choice.low.is_share || choice.high.is_share);
    return !has_share || match->dimension != DIMENSION_DURATION ||
           refuse(parser, place, "expected a duration, such as 250us or 1.5ms");
}

static bool take_choice(Parser *parser, Expression *match)
{
    const Dimension *dimension = dimension_of(match->dimension);
    const char *start = here(parser);
    Choice choice = {0};
    if (*start == '"' || *start == '\'') {
        if (dimension->has_no_names)
            return refuse_value(parser, start, dimension);
        if (!take_string(parser, &choice.pattern))
            return false;
    } else {
        g_autofree char *word = take_word(parser);
        bool is_number = read_range(word, dimension->numbers, &choice);
        if (!is_number && dimension->has_no_names)
            return refuse_value(parser, start, dimension);
        if (!*word)
            return refuse(parser, start, "expected a name, such as \"parse*\"");
        choice.pattern = is_number ? NULL : g_steal_pointer(&word);
        /* The field may turn out to be a string of digits. */
        if (is_number && match->field)
            g_array_append_vals(match->choices, &(Choice){g_steal_pointer(&word)}, 1);
    }
    return add_choice(parser, match, choice, start);
}

static bool take_set(Parser *parser, Expression *match)
{
    if (!take(parser, "{"))
        return refuse(parser, parser->next, "expected a set, such as {1, 4..7} or {\"a\", \"b*\"}");
    do {
        if (!take_choice(parser, match))
            return false;
    } while (take(parser, ","));
    return take(parser, "}") || refuse(parser, parser->next, "expected a comma or }");
}

static bool take_limit(Parser *parser, Expression *match, const char *sign)
{
    const Dimension *dimension = dimension_of(match->dimension);
    if (dimension->numbers == NUMBERS_NONE)
        return refuse(parser, parser->next - strlen(sign),
                      "%s has names and no order; use ==, != or in",
                      dimension_word(match->dimension));
    const char *start = here(parser);
    g_autofree char *word = take_word(parser);
    Choice choice = {.low = {INT64_MIN, .real = -INFINITY}, .high = {INT64_MAX, .real = INFINITY}};
    /* An unknown line is 0, and any other unknown number -1. Neither lies below a known one. */
    if (dimension->numbers == NUMBERS_WHOLE)
        choice.low.number = match->dimension == DIMENSION_LINE;
    Bound *bound = sign[0] == '<' ? &choice.high : &choice.low;
    if (!read_number(word, dimension->numbers, bound))
        return refuse_value(parser, start, dimension);
    if (!sign[1])
        bound->nudge = sign[0] == '<' ? -1 : 1;
    return add_choice(parser, match, choice, start);
}

static bool take_dimension(Parser *parser, DimensionId *id)
{
    const char *start = here(parser);
    g_autofree char *word = take_word(parser);
    const char *meant = g_str_equal(word, "pid")   ? "process"
                        : g_str_equal(word, "sym") ? "symbol"
                                                   : word;
    *id = 0;
    while (*id < DIMENSION_FIELD && !g_str_equal(meant, dimensions[*id].name) &&
           !g_str_equal(meant, dimension_word(*id)))
        (*id)++;
    if (*id == DIMENSION_FIELD && !field_parse(word, id))
        return refuse(parser, start, "expected a test, such as comm == \"worker*\"");
    return !parser->in_stack || dimension_of(*id)->scope == SCOPE_PLACE ||
           refuse(parser, start,
                  "the frames of a stack do not differ in %s; move this out of the parentheses",
                  word);
}

static Expression *parse_comparison(Parser *parser)
{
    static const char *const limits[] = {"<=", ">=", "<", ">"};
    g_autoptr(Expression) match = expression_new(EXPRESSION_MATCH, NULL);
    match->offset = (size_t)(here(parser) - parser->text);
    if (!take_dimension(parser, &match->dimension))
        return NULL;
    match->field = dimension_is_field(match->dimension) ? field_name(match->dimension) : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        if (take(parser, limits[i]))
            return take_limit(parser, match, limits[i]) ? g_steal_pointer(&match) : NULL;
    }
    bool denies = take(parser, "!=");
    bool parsed = false;
    if (denies || take(parser, "=="))
        parsed = take_choice(parser, match);
    else if (take(parser, "in"))
        parsed = take_set(parser, match);
    else
        parsed = refuse(parser, parser->next, "expected ==, !=, <, <=, >, >= or in");
    if (!parsed)
        return NULL;
    return denies ? expression_new(EXPRESSION_NOT, g_steal_pointer(&match))
                  : g_steal_pointer(&match);
}

static Expression *parse_test(Parser *parser);

static Expression *parse_stack(Parser *parser)
{
    if (!take(parser, "has")) {
        (void)refuse(parser, parser->next, "expected has, as in stack has \"parse\"");
        return NULL;
    }
    g_autoptr(Expression) place = NULL;
    if (*here(parser) == '(') {
        parser->in_stack = true;
        place = parse_test(parser);
        parser->in_stack = false;
    } else {
        place = expression_new(EXPRESSION_MATCH, NULL);
        place->dimension = DIMENSION_FUNCTION;
        if (!(*parser->next == '{' ? take_set : take_choice)(parser, place))
            return NULL;
    }
    return place ? expression_new(EXPRESSION_STACK, g_steal_pointer(&place)) : NULL;
}

/* An ANY is made of ALLs, and an ALL of tests. */
static Expression *parse_list(Parser *parser, ExpressionKind kind)
{
    g_autoptr(Expression) list = expression_new(kind, NULL);
    do {
        Expression *operand =
            kind == EXPRESSION_ANY ? parse_list(parser, EXPRESSION_ALL) : parse_test(parser);
        if (!operand)
            return NULL;
        g_ptr_array_add(list->operands, operand);
    } while (take(parser, kind == EXPRESSION_ANY ? "||" : "&&"));
    if (list->operands->len == 1)
        return g_ptr_array_steal_index(list->operands, 0);
    return g_steal_pointer(&list);
}

static Expression *parse_nested(Parser *parser)
{
    if (take(parser, "!")) {
        Expression *operand = parse_test(parser);
        return operand ? expression_new(EXPRESSION_NOT, operand) : NULL;
    }
    if (!take(parser, "("))
        return !parser->in_stack && take(parser, "stack") ? parse_stack(parser)
                                                          : parse_comparison(parser);
    g_autoptr(Expression) inner = parse_list(parser, EXPRESSION_ANY);
    bool closed =
        inner && (take(parser, ")") || refuse(parser, parser->next, "expected &&, || or )"));
    return closed ? g_steal_pointer(&inner) : NULL;
}

static Expression *parse_test(Parser *parser)
{
    if (parser->depth_left == 0) {
        (void)refuse(parser, here(parser), "tests can be nested at most %d deep",
                     EXPRESSION_DEPTH_LIMIT);
        return NULL;
    }
    parser->depth_left--;
    Expression *test = parse_nested(parser);
    parser->depth_left++;
    return test;
}

Expression *expression_parse(const char *text, GError **error)
{
    Parser parser = {text, text, EXPRESSION_DEPTH_LIMIT, .error = error};
    g_autoptr(Expression) expression = parse_list(&parser, EXPRESSION_ANY);
    bool ended = expression &&
                 (!*here(&parser) || refuse(&parser, parser.next, "expected &&, || or the end"));
    return ended ? g_steal_pointer(&expression) : NULL;
}

Expression *expression_of(const char *text)
{
    return parse_list(&(Parser){text, text, UINT32_MAX}, EXPRESSION_ANY);
}

void expression_add_keys(const Expression *expression, Keys *keys)
{
    if (expression->kind == EXPRESSION_MATCH)
        keys_add(keys, expression->dimension);
    for (guint i = 0; i < expression->operands->len; i++)
        expression_add_keys(g_ptr_array_index(expression->operands, i), keys);
}

char *expression_quote(const char *name)
{
    GString *quoted = g_string_new("\"");
    for (; *name; name++) {
        if (strchr("\\\"*?", *name))
            g_string_append_c(quoted, '\\');
        g_string_append_c(quoted, *name);
    }
    return g_string_free(g_string_append_c(quoted, '"'), FALSE);
}

/* Not fnmatch, for which the brackets of [kernel.kallsyms] and operator[] would be special. */
bool glob_matches(const char *pattern, const char *name)
{
    const char *after_star = NULL;
    const char *starred = NULL; /* Where in the name the last star's part ends. */
    while (*name || *pattern) {
        bool is_plain = pattern[0] == '\\' && pattern[1];
        if (*pattern == '*') {
            after_star = ++pattern;
            starred = name;
        } else if (*name && *pattern == '?') {
            pattern++;
            for (name++; (*name & 0xc0) == 0x80;)
                name++;
        } else if (*name && pattern[is_plain] == *name) {
            pattern += 1 + is_plain;
            name++;
        } else if (after_star && *starred) {
            pattern = after_star;
            name = ++starred;
        } else {
            return false;
        }
    }
    return true;
}
