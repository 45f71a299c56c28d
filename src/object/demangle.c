#include "object/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

enum {
    /* libiberty refuses a longer C++ name, to bound its stack. */
    LONGEST_CPP_NAME = DEMANGLE_RECURSION_LIMIT / 2,
    LONGEST_D_NAME = 512,
    /* Back references let a short name stand for an exponentially long one. */
    LONGEST_RESULT = 1 << 16,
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

static bool demangle_cpp(const char *name, GString *text)
{
    /* What makes a name long is often its parameters, which are not read. */
    g_autofree char *start = g_strndup(name, LONGEST_CPP_NAME);
    return run(cplus_demangle_v3_callback, start, text);
}

static bool demangle_d(const char *name, GString *text)
{
    if (strlen(name) > LONGEST_D_NAME)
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
    bool done = name[1] == 'D'
                    ? demangle_d(mangled, text)
                    : run(rust_demangle_callback, mangled, text) || demangle_cpp(mangled, text);
    return done && text->len ? g_strconcat(text->str, name + length, NULL) : NULL;
}
