#include "probe/binaries.h"

#include "base/error.h"
#include "object/demangle.h"
#include "probe/filter.h"
#include "probe/markers.h"

#include <fnmatch.h>

struct Binaries {
    const Search *search;
    GHashTable *opened; /* From "x PROGRAM", "m MODULE" or "k" to Binary. */
};

Binaries *binaries_new(const Search *search)
{
    Binaries *binaries = g_new(Binaries, 1);
    *binaries = (Binaries){search, g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                         (GDestroyNotify)binary_free)};
    return binaries;
}

void binaries_free(Binaries *binaries)
{
    g_hash_table_unref(binaries->opened);
    g_free(binaries);
}

static Binary *open_program(const char *name, const Search *search, GError **error)
{
    if (strchr(name, '/') || g_file_test(name, G_FILE_TEST_IS_REGULAR))
        return binary_open_program(name, search, error);
    g_autofree char *path = g_find_program_in_path(name);
    if (!path)
        error_format(error, 0, "there is no %s here or on PATH; give -x its path", name);
    return path ? binary_open_program(path, search, error) : NULL;
}

Binary *binaries_get(Binaries *binaries, BinaryName name, GError **error)
{
    g_autofree char *key = name.program ? g_strconcat("x ", name.program, NULL)
                                        : g_strconcat(name.module ? "m " : "k", name.module, NULL);
    Binary *binary = g_hash_table_lookup(binaries->opened, key);
    if (binary)
        return binary;
    binary = name.program ? open_program(name.program, binaries->search, error)
                          : binary_open_kernel(name.module, binaries->search, error);
    if (binary)
        g_hash_table_insert(binaries->opened, g_steal_pointer(&key), binary);
    return binary;
}

/* Of ListedSymbol. NULL unless `binary` is the running kernel, whose modules count as its own. */
static const GArray *loaded_symbols(Binary *binary)
{
    bool is_running = binary->kind == BINARY_KERNEL && binary_check_running(binary, NULL);
    return is_running ? binary_listing(binary)->symbols : NULL;
}

/* A compiler's copies of a function are named as in "parse.isra.0". */
static bool is_named(const ListedSymbol *listed, const char *glob)
{
    const char *name = listed->symbol.name;
    g_autofree char *stem = strchr(name, '.') ? g_strndup(name, strcspn(name, ".")) : NULL;
    return listed->is_code && (!fnmatch(glob, name, 0) || (stem && !fnmatch(glob, stem, 0)));
}

/* Appends the modules that have such a function, and says whether the kernel itself has one. */
static bool find_owners(Binary *kernel, const char *glob, GPtrArray *modules)
{
    bool is_in_kernel = false;
    const GArray *symbols = loaded_symbols(kernel);
    for (guint i = 0; symbols && i < symbols->len; i++) {
        const ListedSymbol *listed = &g_array_index(symbols, ListedSymbol, i);
        if (!is_named(listed, glob))
            continue;
        if (!listed->module)
            is_in_kernel = true;
        else if (!g_ptr_array_find_with_equal_func(modules, listed->module, g_str_equal, NULL))
            g_ptr_array_add(modules, (char *)listed->module);
    }
    return is_in_kernel;
}

bool binaries_visit(Binaries *binaries, BinaryName name, const ProbePlace *place,
                    BinaryVisitor *visit, void *data, GError **error)
{
    Binary *binary = binaries_get(binaries, name, error);
    if (!binary)
        return false;
    g_autoptr(GError) failure = NULL;
    bool visited = visit(binary, data, &failure);
    g_autoptr(GPtrArray) modules = g_ptr_array_new();
    bool is_in_kernel = place->function && (!visited || strpbrk(place->function, "*?[")) &&
                        find_owners(binary, place->function, modules);
    if (!visited && (is_in_kernel || !modules->len)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    for (guint i = 0; i < modules->len; i++) {
        Binary *module = binaries_get(binaries, (BinaryName){.module = modules->pdata[i]}, error);
        if (!module || !visit(module, data, error))
            return false;
    }
    return true;
}

static void offer_name(GPtrArray *names, const char *symbol, const char *filter, bool demangled)
{
    g_autofree char *readable = demangled ? demangle(symbol) : NULL;
    const char *name = readable ? readable : symbol;
    if (name_filter_accepts(filter, name, NULL))
        g_ptr_array_add(names, g_strdup(name));
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

GPtrArray *binaries_list_functions(Binaries *binaries, BinaryName name, const char *filter,
                                   bool demangled, GError **error)
{
    Binary *binary = binaries_get(binaries, name, error);
    if (!binary)
        return NULL;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    const GArray *own = binary_functions(binary);
    for (guint i = 0; i < own->len; i++)
        offer_name(names, g_array_index(own, BinarySymbol, i).name, filter, demangled);
    g_auto(GStrv) markers = name.program && strstr(filter, "sdt_") ? markers_names(binary) : NULL;
    for (char **marker = markers; marker && *marker; marker++)
        offer_name(names, *marker, filter, false);
    const GArray *loaded = loaded_symbols(binary);
    for (guint i = 0; loaded && i < loaded->len; i++) {
        const ListedSymbol *listed = &g_array_index(loaded, ListedSymbol, i);
        if (listed->module && listed->is_code)
            offer_name(names, listed->symbol.name, filter, demangled);
    }
    g_ptr_array_sort(names, compare_names);
    GPtrArray *distinct = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < names->len; i++) {
        if (!distinct->len || !g_str_equal(names->pdata[i], distinct->pdata[distinct->len - 1]))
            g_ptr_array_add(distinct, g_steal_pointer(&names->pdata[i]));
    }
    return distinct;
}
