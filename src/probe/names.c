#include "probe/names.h"

#include "probe/request.h"

char *names_group(const Binary *binary)
{
    if (binary->kind != BINARY_USER)
        return g_strdup("probe");
    const char *name = strrchr(binary->path, '/') + 1;
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
    return g_strdup_printf("probe_%.*s",
                           (int)MIN(length, PROBE_EVENT_NAME_LIMIT - strlen("probe_")), name);
}

char *names_make_legal(const char *text)
{
    GString *name = g_string_new(NULL);
    bool has_gap = false;
    for (; *text; text++) {
        if (!g_ascii_isalnum(*text) && *text != '_') {
            has_gap = name->len > 0;
            continue;
        }
        if (has_gap || (!name->len && g_ascii_isdigit(*text)))
            g_string_append_c(name, '_');
        g_string_append_c(name, *text);
        has_gap = false;
    }
    return g_string_free(name->len ? name : g_string_append_c(name, '_'), FALSE);
}

GHashTable *names_taken_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static char *fit(const char *stem, const char *suffix, unsigned number)
{
    char *name =
        number ? g_strdup_printf("%s%s_%u", stem, suffix, number) : g_strconcat(stem, suffix, NULL);
    size_t length = strlen(name);
    if (length > PROBE_EVENT_NAME_LIMIT) {
        memmove(name, name + length - PROBE_EVENT_NAME_LIMIT, PROBE_EVENT_NAME_LIMIT + 1);
        *name = '_';
    }
    return name;
}

char *names_claim(GHashTable *taken, const char *stem, const char *suffix)
{
    /* The plain name's value is the last number that was added to it. */
    char *plain = fit(stem, suffix, 0);
    unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(taken, plain));
    char *name = g_strdup(plain);
    while (g_hash_table_contains(taken, name)) {
        g_free(name);
        name = fit(stem, suffix, ++number);
    }
    g_hash_table_insert(taken, g_strdup(name), NULL);
    g_hash_table_insert(taken, plain, GUINT_TO_POINTER(number));
    return name;
}
