#include "query/lens.h"

/* The result is flat, so that tests can be joined any number of times. */
static void join(const char **field, const char *sign, const char *test)
{
    g_autofree char *joined = *field ? g_strconcat(*field, sign, test, NULL) : g_strdup(test);
    *field = g_intern_string(joined);
}

void lens_narrow(Lens *lens, const char *test)
{
    g_autoptr(Expression) expression = expression_of(test);
    g_autofree char *enclosed = g_strconcat("(", test, ")", NULL);
    join(&lens->where, " && ", expression->kind == EXPRESSION_ANY ? enclosed : test);
}

void lens_widen(const char **field, const char *test)
{
    join(field, " || ", test);
}

const char *lens_test(DimensionId dimension, const char *name, bool is_glob)
{
    g_autofree char *exact = expression_quote(name);
    g_autoptr(GString) test = g_string_new(dimension_word(dimension));
    g_string_append(test, " == ");
    for (const char *next = exact; *next; next++) {
        bool is_escape = *next == '\\';
        if (is_escape && !(is_glob && strchr("*?", next[1])))
            g_string_append_c(test, '\\');
        next += is_escape;
        g_string_append_c(test, *next);
    }
    return g_intern_string(test->str);
}

bool lens_drops_samples(const Lens *lens)
{
    return lens->where || lens->focus;
}

Keys lens_keys(const Lens *lens)
{
    const char *tests[] = {lens->where, lens->focus, lens->hide, lens->api};
    Keys keys = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(tests); i++) {
        g_autoptr(Expression) expression = tests[i] ? expression_of(tests[i]) : NULL;
        if (expression)
            expression_add_keys(expression, &keys);
    }
    return keys;
}

char *lens_describe(const Lens *lens)
{
    const char *parts[][2] = {
        {"where", lens->where},
        {"under", lens->focus},
        {"hiding", lens->hide},
        {"entry points of", lens->api},
    };
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (parts[i][1])
            g_string_append_printf(text, "%s%s %s", text->len ? "; " : "", parts[i][0],
                                   parts[i][1]);
    }
    return g_string_free(text, FALSE);
}
