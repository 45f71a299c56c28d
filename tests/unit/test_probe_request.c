#include "unit.h"

#include "probe/names.h"
#include "probe/request.h"

#include <inttypes.h>

static const char *shown(const char *text)
{
    return text ? text : "-";
}

static void test_places(void **state)
{
    static const char *const kinds[] = {"function", "line", "file", "address", "marker"};
    static const char *const moments[] = {"", " return", " latency"};
    /* Each has one argument, which must not be taken for a part of the place. */
    static const char *const cases[][2] = {
        {" parse", "function parse|-|0|0"},
        {"parse+0x10", "function parse|-|0|16"},
        {"parse:3", "line parse|-|3|0"},
        {"parse@src/a.c:3", "line parse|src/a.c|3|0"},
        {"parse:3@a.c", "line parse|a.c|3|0"},
        {"parse@a.c%return", "function parse|a.c|0|0 return"},
        {"parse_*%latency", "function parse_*|-|0|0 latency"},
        {"parse.part.0:2", "line parse.part.0|-|2|0"},
        {"my-parser.c:120", "file -|my-parser.c|120|0"},
        {"c++/12/vector:9", "file -|c++/12/vector|9|0"},
        {"\"my file.rs\":9", "file -|my file.rs|9|0"},
        {"@table.gen:9", "file -|table.gen|9|0"},
        {"0x401000", "address -|-|0|4198400"},
        {"a::B<int, std::pair<x, y> >::f:2", "line a::B<int, std::pair<x, y> >::f|-|2|0"},
        {"(anonymous namespace)::f", "function (anonymous namespace)::f|-|0|0"},
        {"B::f(int, char) const", "function B::f(int, char) const|-|0|0"},
        {"B::operator()%return", "function B::operator()|-|0|0 return"},
        {"B::operator<<", "function B::operator<<|-|0|0"},
        {"B::operator< <int>", "function B::operator< <int>|-|0|0"},
        {"B::operator%%return", "function B::operator%|-|0|0 return"},
        {"B::operator+=:1", "line B::operator+=|-|1|0"},
        {"operator==", "function operator==|-|0|0"},
        {"operator new[]", "function operator new[]|-|0|0"},
        {"B::operator unsigned int", "function B::operator unsigned int|-|0|0"},
        {"operator", "function operator|-|0|0"},
        {"<a::T as b::Trait>::f", "function <a::T as b::Trait>::f|-|0|0"},
        {"call<fn(&'a u8) -> u8>", "function call<fn(&'a u8) -> u8>|-|0|0"},
        {"a\\:\\:f\\@V1", "function a::f@V1|-|0|0"},
        {"main.(*T).f:4", "line main.(*T).f|-|4|0"},
        {"main.f:4", "line main.f|-|4|0"},
        {"x.org/yaml%2ev2.Load%return", "function x.org/yaml%2ev2.Load|-|0|0 return"},
        {"%shop:sale", "marker sale|shop|0|0"},
        {"sdt_shop:sale", "marker sale|shop|0|0"},
        {"%sdt_shop:*", "marker *|shop|0|0"},
        {"sdt_init:3", "line sdt_init|-|3|0"},
        {"mine:hit=operator=", "function operator=|-|0|0"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat(cases[i][0], " n=length", NULL);
        g_autoptr(GError) error = NULL;
        g_autoptr(ProbeRequest) request = probe_request_parse(text, &error);
        if (!request) {
            fail_msg("%s: %s", text, error->message);
            return;
        }
        const ProbePlace *place = &request->place;
        g_autofree char *found =
            g_strdup_printf("%s %s|%s|%u|%" PRIu64 "%s", kinds[place->kind], shown(place->function),
                            shown(place->file ? place->file : place->provider), place->line,
                            place->offset, moments[place->moment]);
        assert_string_equal(found, cases[i][1]);
        assert_int_equal(request->arguments->len, 1);
    }
}

static void test_arguments(void **state)
{
    g_autoptr(ProbeRequest) request = probe_request_parse(
        "mine:hit=f%return id=a->b.c[-2]:x16 ns::total $retval $params\t+8(-0x10(%sp)):string\r\n",
        NULL);
    assert_string_equal(request->group, "mine");
    assert_string_equal(request->event, "hit");
    assert_int_equal(request->arguments->len, 5);
    ProbeArgument **arguments = (ProbeArgument **)request->arguments->pdata;
    assert_string_equal(arguments[0]->name, "id");
    assert_string_equal(arguments[0]->text, "a->b.c[-2]");
    assert_string_equal(arguments[0]->base, "a");
    assert_string_equal(arguments[0]->cast, "x16");
    const AccessStep *steps = (AccessStep *)arguments[0]->steps->data;
    assert_int_equal(arguments[0]->steps->len, 3);
    assert_true(steps[0].kind == STEP_ARROW && g_str_equal(steps[0].member, "b"));
    assert_true(steps[1].kind == STEP_MEMBER && g_str_equal(steps[1].member, "c"));
    assert_true(steps[2].kind == STEP_INDEX && steps[2].index == -2);
    assert_string_equal(arguments[1]->base, "ns::total");
    assert_int_equal(arguments[2]->kind, ARGUMENT_RESULT);
    assert_int_equal(arguments[3]->kind, ARGUMENT_PARAMETERS);
    assert_int_equal(arguments[4]->kind, ARGUMENT_RAW);
    assert_string_equal(arguments[4]->base, "+8(-0x10(%sp))");
}

static void assert_refused(const char *text, size_t offset, const char *words)
{
    g_autoptr(GError) error = NULL;
    assert_null(probe_request_parse(text, &error));
    if (error->code != (int)offset || !strstr(error->message, words))
        fail_msg("%s: at %d: %s", text, error->code, error->message);
}

static void test_mistakes(void **state)
{
    /* The mistake is where the first two strings meet. */
    static const char *const cases[][3] = {
        {"", "", "expected a function"},
        {"", "%return", "expected a function"},
        {"f:", "x", "a line"},
        {"f:", "99999999999", "too large"},
        {"a.c:", "0", "from 1"},
        {"f+", "", "an offset"},
        {"f:1", "+2", "not both"},
        {"f:1", ":2", "only one"},
        {"f@", "", "source file"},
        {"f%", "retrun", "'return'"},
        {"f:3", "%return", "whole function"},
        {"f", ";a=*", "its text"},
        {"f", "<int x", "never closed"},
        {"f<int", ")", "closes nothing"},
        {"", "\"f", "never closed"},
        {"f", "\\", "backslash"},
        {"my", "-event=f", "an event"},
        {"", "1g:e=f", "a group"},
        {"%shop:", "", "marker's name"},
        {"%shop:sale", "%return", "a marker has no"},
        {"f a->", "", "member"},
        {"f a[", "i]", "an index"},
        {"f a[1", "", "']'"},
        {"f a", ",b", "expected a space"},
        {"f a:", "int", "a type"},
        {"f ", "*a", "NAME[0]"},
        {"f ", "$retval", "%return"},
        {"f ", "$nothing", "$params"},
        {"f $vars", ":u8", "several values"},
        {"f +8(%di", "", "')'"},
        {"f %di", "#", "expected a space"},
        {"f x=a ", "x=b", "two values"},
        {"f x=", "", "a variable"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat(cases[i][0], cases[i][1], NULL);
        assert_refused(text, strlen(cases[i][0]), cases[i][2]);
    }
}

static void test_limits(void **state)
{
    g_autofree char *name = g_strnfill(PROBE_TEXT_LIMIT + 1, 'a');
    assert_refused(name, PROBE_TEXT_LIMIT, "at most");
    g_autofree char *event = g_strdup_printf("%.*s=f", PROBE_EVENT_NAME_LIMIT + 1, name);
    assert_refused(event, PROBE_EVENT_NAME_LIMIT, "at most");
    g_autoptr(GString) many = g_string_new("f");
    for (int i = 0; i <= PROBE_ARGUMENT_LIMIT; i++)
        g_string_append(many, " a");
    assert_refused(many->str, many->len - 1, "at most");
}

static void test_names(void **state)
{
    g_autofree char *legal = names_make_legal("<a::T as B>::f<int>");
    assert_string_equal(legal, "a_T_as_B_f_int");

    static const char *const claims[][3] = {
        {"f", "", "f"},   {"f_1", "", "f_1"},   {"f", "", "f_2"}, {"f", "__return", "f__return"},
        {"f", "", "f_3"}, {"f_2", "", "f_2_1"},
    };
    g_autoptr(GHashTable) taken = names_taken_new();
    for (size_t i = 0; i < G_N_ELEMENTS(claims); i++) {
        g_autofree char *name = names_claim(taken, claims[i][0], claims[i][1]);
        assert_string_equal(name, claims[i][2]);
    }
    g_autofree char *stem = g_strnfill(200, '7');
    g_autofree char *first = names_claim(taken, stem, "__return");
    g_autofree char *second = names_claim(taken, stem, "__return");
    assert_int_equal(strlen(second), PROBE_EVENT_NAME_LIMIT);
    assert_true(*first == '_' && g_str_has_suffix(first, "7__return"));
    assert_true(g_str_has_suffix(second, "7__return_1"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_places),   cmocka_unit_test(test_arguments),
        cmocka_unit_test(test_mistakes), cmocka_unit_test(test_limits),
        cmocka_unit_test(test_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
