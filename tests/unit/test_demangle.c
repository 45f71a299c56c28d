#include "unit.h"

#include "object/demangle.h"

#include <glib.h>

static void assert_demangles(const char *name, const char *expected)
{
    g_autofree char *plain = demangle(name);
    assert_string_equal(plain ? plain : "NULL", expected ? expected : "NULL");
}

static void test_languages(void **state)
{
    static const char *const cases[][2] = {
        {"_ZN4city5Tower5climbEi", "city::Tower::climb"},
        {"_ZN4city5Tower5climbEi.cold", "city::Tower::climb"},
        {"_Z5twiceIiET_S0_.constprop.0.isra.0", "twice<int>"},
        {"_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()"},
        {"_Znwm@plt", "operator new@plt"},
        {"_ZN4city5tower5climb17h0123456789abcdefE", "city::tower::climb"},
        {"_ZN4city5climb17h0123456789abcdefE.llvm.123", "city::climb"},
        {"_RNvNtCs1234_4city5tower5climb", "city::tower::climb"},
        {"_D4city5climbFiZv", "city.climb(int)"},
        {"main", NULL},
        {"climb.cold", NULL},
        {"_DYNAMIC", NULL},
        {"_Z", NULL},
        {"_", NULL},
        {"", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_demangles(cases[i][0], cases[i][1]);
}

static void test_long_parameters(void **state)
{
    g_autofree char *parameters = g_strnfill(5000, 'i');
    g_autofree char *name = g_strconcat("_Z5climb", parameters, NULL);
    assert_demangles(name, "climb");
}

static void test_deep_names(void **state)
{
    static const char *const starts[] = {"_Z1fI", "_RINvC1a1f", "_D1fF"};
    g_autofree char *pointers = g_strnfill(1000000, 'P');
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        g_autofree char *name = g_strconcat(starts[i], pointers, NULL);
        assert_demangles(name, NULL);
    }
}

/* Each type is a pair of the one before. */
static void test_exponential_cpp(void **state)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    static const char *const starts[] = {"_Z1fIFv1p", "_Z1fIDpFv1p"};
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        g_autoptr(GString) name = g_string_new(starts[i]);
        for (const char *last = digits; *last; last++)
            g_string_append_printf(name, "S0_IS%c_S%c_S%c_E", *last, *last, *last);
        assert_demangles(g_string_append(name, "EEvv")->str, NULL);
    }
}

static void test_exponential_d(void **state)
{
    g_autoptr(GString) name = g_string_new("_D1fFHPiPi");
    for (int i = 0; i < 60; i++)
        g_string_append(name, "HQgQi");
    assert_demangles(g_string_append(name, "Zv")->str, NULL);
}

static void test_endless_rust_binder(void **state)
{
    assert_demangles("_RNvC1a1fINvC1a1fFGzzzzzzzzz_EuE", NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_languages),     cmocka_unit_test(test_long_parameters),
        cmocka_unit_test(test_deep_names),    cmocka_unit_test(test_exponential_cpp),
        cmocka_unit_test(test_exponential_d), cmocka_unit_test(test_endless_rust_binder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
