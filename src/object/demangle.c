#include "object/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    /* libiberty refuses a longer C++ name, to bound its stack. */
    LONGEST_CPP_NAME = DEMANGLE_RECURSION_LIMIT / 2,
    LONGEST_D_NAME = 2048,
    /* Back references let a short name stand for an exponentially long one. */
    LONGEST_RESULT = 1 << 16,
    MOST_D_STEPS = 1 << 22,
    MOST_LIFETIME_DIGITS = 3,
};

typedef struct {
    GString *text;
    jmp_buf too_long;
} Result;

typedef int Demangler(const char *name, int options, demangle_callbackref append, void *data);

static void append(const char *text, size_t size, void *data)
{
    Result *result = data;
    if (result->text->len + size > LONGEST_RESULT)
        longjmp(result->too_long, 1);
    g_string_append_len(result->text, text, (gssize)size);
}

/* The callback demanglers keep their state on the stack, so they can be left by a jump. */
static bool run(Demangler *demangler, const char *name, GString *text)
{
    Result result = {.text = g_string_truncate(text, 0)};
    if (setjmp(result.too_long))
        return false;
    return demangler(name, DMGL_NO_OPTS, append, &result) != 0;
}

/* Whether the tree, with its shared parts counted each time, has at most `*budget` nodes. */
static bool fits_budget(const struct demangle_component *node, int *budget)
{
    if (!node)
        return true;
    if (--*budget < 0)
        return false;
    switch (node->type) {
    case DEMANGLE_COMPONENT_NAME:
    case DEMANGLE_COMPONENT_OPERATOR:
    case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
    case DEMANGLE_COMPONENT_CTOR:
    case DEMANGLE_COMPONENT_DTOR:
    case DEMANGLE_COMPONENT_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_FIXED_TYPE:
    case DEMANGLE_COMPONENT_SUB_STD:
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_NUMBER:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE:
        return true;
    case DEMANGLE_COMPONENT_LAMBDA:
    case DEMANGLE_COMPONENT_DEFAULT_ARG:
        return fits_budget(node->u.s_unary_num.sub, budget);
    default:
        return fits_budget(node->u.s_binary.left, budget) &&
               fits_budget(node->u.s_binary.right, budget);
    }
}

/* The tree is measured first: libiberty searches it for parameter packs without printing. */
static int print_cpp(const char *name, int options, demangle_callbackref output, void *data)
{
    void *memory = NULL;
    int budget = LONGEST_RESULT;
    const struct demangle_component *tree = cplus_demangle_v3_components(name, options, &memory);
    bool affordable = !tree || fits_budget(tree, &budget);
    free(memory);
    return affordable && cplus_demangle_v3_callback(name, options, output, data);
}

static bool demangle_cpp(const char *name, GString *text)
{
    /* What makes a name long is often its parameters, which are not read. */
    g_autofree char *start = g_strndup(name, LONGEST_CPP_NAME);
    return run(print_cpp, start, text);
}

static int print_signature(const char *name, int options, demangle_callbackref output, void *data)
{
    return print_cpp(name, options | DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP, output, data);
}

char *demangle_signature(const char *name)
{
    g_autofree char *bare = g_strndup(name, strcspn(name, ".@"));
    g_autoptr(GString) text = g_string_new(NULL);
    bool done = g_str_has_prefix(bare, "_Z") && strlen(bare) <= LONGEST_CPP_NAME &&
                run(print_signature, bare, text);
    return done ? g_strdup(text->str) : NULL;
}

static bool demangle_rust(const char *name, GString *text)
{
    /* libiberty counts through a binder's lifetimes even where it prints nothing. */
    for (const char *at = name; name[1] == 'R' && (at = strchr(at + 1, 'G'));) {
        size_t digits = strspn(at + 1, G_CSET_DIGITS G_CSET_a_2_z G_CSET_A_2_Z);
        if (strchr("FD", at[-1]) && digits > MOST_LIFETIME_DIGITS && at[1 + digits] == '_')
            return false;
    }
    return run(rust_demangle_callback, name, text);
}

/* The D demangler cannot be stopped, so its work is bounded beforehand: a back reference to a type
 * costs no more than all that lies between the two. */
static bool is_affordable_d(const char *name, size_t length)
{
    uint64_t steps[LONGEST_D_NAME + 1] = {0};
    if (length > LONGEST_D_NAME)
        return false;
    for (size_t i = 0; i < length; i++) {
        steps[i + 1] = steps[i] + 1;
        if (name[i] != 'Q')
            continue;
        /* In base 26, with the last digit in lower case. */
        size_t distance = 0;
        const char *digit = name + i + 1;
        for (; g_ascii_isupper(*digit) && distance <= i; digit++)
            distance = distance * 26 + (size_t)(*digit - 'A');
        distance = distance * 26 + (size_t)(*digit - 'a');
        if (g_ascii_islower(*digit) && distance <= i && !g_ascii_isdigit(name[i - distance]))
            steps[i + 1] += steps[i] - steps[i - distance];
        if (steps[i + 1] > MOST_D_STEPS)
            return false;
    }
    return true;
}

static bool demangle_d(const char *name, GString *text)
{
    if (!is_affordable_d(name, strlen(name)))
        return false;
    g_autofree char *bare = g_strndup(name, strcspn(name, "."));
    char *plain = dlang_demangle(bare, DMGL_NO_OPTS);
    if (!plain)
        return false;
    g_string_assign(text, plain);
    free(plain);
    return true;
}

char *demangle(const char *name)
{
    if (name[0] != '_' || !name[1] || !strchr("ZRD", name[1]))
        return NULL;
    size_t length = strcspn(name, "@");
    g_autofree char *mangled = g_strndup(name, length);
    g_autoptr(GString) text = g_string_new(NULL);
    /* A legacy Rust name is also a C++ name, so Rust goes first. */
    bool done = name[1] == 'D' ? demangle_d(mangled, text)
                               : demangle_rust(mangled, text) || demangle_cpp(mangled, text);
    return done && text->len ? g_strconcat(text->str, name + length, NULL) : NULL;
}
