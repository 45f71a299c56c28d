#include "probe/functions.h"

#include "base/error.h"
#include "base/nearest.h"
#include "object/demangle.h"
#include "probe/name_pattern.h"
#include "probe/types.h"
#include "probe/unit_filter.h"

#include <errno.h>

typedef struct {
    Units *units;
    const NamePattern *pattern;
    const char *key;
    const char *file;
    Functions *found;
    Fit best;
    GHashTable *fits; /* Of the current unit's origins. */
} Finder;

/* Where the compiler's suffix starts, as in "parse.constprop.0"; else the end. */
static const char *clone_suffix(const char *name)
{
    static const char *const words[] = {"cold",     "part",        "isra", "constprop",
                                        "lto_priv", "localalias",  "llvm", "__uniq",
                                        "__part",   "specialized", "abi0"};
    for (const char *dot = name; (dot = strchr(dot, '.')); dot++) {
        size_t length = strcspn(dot + 1, ".");
        const char *after = dot + 1 + length;
        bool is_last = !*after;
        if (length && is_last && strspn(dot + 1, G_CSET_DIGITS) == length &&
            dot == strchr(name, '.'))
            return dot;
        for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
            /* In Go, "main.part" is a function. */
            bool may_be_last =
                i == 0 || i == G_N_ELEMENTS(words) - 1 || g_str_equal(words[i], "localalias");
            if (length == strlen(words[i]) && strncmp(dot + 1, words[i], length) == 0 &&
                (is_last ? may_be_last : g_ascii_isdigit(after[1])))
                return dot;
        }
    }
    return name + strlen(name);
}

bool symbol_is_continuation(const char *name)
{
    const char *suffix = clone_suffix(name);
    return strstr(suffix, ".cold") || strstr(suffix, "part.");
}

const char *symbol_source_name(Units *units, const char *name)
{
    g_autofree char *bare = g_strndup(name, (size_t)(clone_suffix(name) - name));
    g_autofree char *plain = demangle(bare);
    return units_keep(units, plain ? plain : bare);
}

/* Whether what fits so is to be kept. */
static bool admit(Finder *finder, Fit fit)
{
    if (fit > finder->best) {
        finder->best = fit;
        g_ptr_array_set_size(finder->found->instances, 0);
        g_ptr_array_set_size(finder->found->symbols, 0);
    }
    return fit && fit == finder->best;
}

/* gcc gives a function with internal linkage no mangled name to read them from. */
static char *spell_parameters(Dwarf_Die *function)
{
    GString *text = g_string_new("(");
    FOREACH_CHILD(child, function) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter || die_flag(&child, DW_AT_artificial))
            continue;
        g_autofree char *type = type_spell(&child);
        g_string_append_printf(text, "%s%s", text->len > 1 ? ", " : "", type);
    }
    return g_string_free(g_string_append_c(text, ')'), FALSE);
}

/* Only Go has dots in a DW_AT_name. */
static bool has_key(const char *own, const char *key)
{
    size_t length = strlen(key);
    return (strncmp(own, key, length) == 0 && (!own[length] || own[length] == '<')) ||
           (strchr(own, '.') && strstr(own, key));
}

static Fit judge_origin(const Finder *finder, Unit *unit, Dwarf_Die *origin)
{
    const char *own = dwarf_diename(origin);
    if (!own || (finder->key && !has_key(own, finder->key)))
        return FIT_NONE;
    const char *name = die_is_c(origin) ? own : die_names_find(finder->units->names, origin);
    g_autofree char *parameters =
        name_pattern_has_parameters(finder->pattern) ? spell_parameters(origin) : NULL;
    Fit fit = name_pattern_fit(finder->pattern, name, own, parameters);
    if (fit && finder->file &&
        !path_matches(unit_path_of(unit, origin, DW_AT_decl_file), finder->file) &&
        !path_matches(dwarf_diename(unit_die(unit)), finder->file))
        return FIT_NONE;
    return fit;
}

static Fit judge(Finder *finder, Unit *unit, Dwarf_Die *die)
{
    Dwarf_Die origin = die_origin(die);
    void *known;
    if (g_hash_table_lookup_extended(finder->fits, origin.addr, NULL, &known))
        return GPOINTER_TO_UINT(known);
    Fit fit = judge_origin(finder, unit, &origin);
    g_hash_table_insert(finder->fits, origin.addr, GUINT_TO_POINTER(fit));
    return fit;
}

static bool has_callee(Finder *finder, Unit *unit, Dwarf_Die *parent, int depth)
{
    FOREACH_CHILD(child, parent) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine && judge(finder, unit, &child))
            return true;
        if ((tag == DW_TAG_inlined_subroutine || die_is_block(&child)) &&
            depth < DIE_NESTING_LIMIT && has_callee(finder, unit, &child, depth + 1))
            return true;
    }
    return false;
}

static void search_unit(Finder *finder, Unit *unit)
{
    const GArray *functions = unit_functions(unit);
    g_hash_table_remove_all(finder->fits);
    for (guint i = 0; i < functions->len; i++) {
        Dwarf_Die *function = &g_array_index(functions, Dwarf_Die, i);
        if (!judge(finder, unit, function) && !has_callee(finder, unit, function, 0))
            continue;
        const GPtrArray *instances = body_of(unit, function)->instances;
        /* Go's wrappers bear the name of the function that they call. */
        for (guint j = dwarf_hasattr(function, DW_AT_trampoline) ? 1 : 0; j < instances->len; j++) {
            Instance *instance = instances->pdata[j];
            if (admit(finder, judge(finder, unit, &instance->die)))
                g_ptr_array_add(finder->found->instances, instance);
        }
    }
}

static void search_units(Finder *finder)
{
    const GPtrArray *all = finder->units->all;
    g_autoptr(UnitFilter) filter =
        unit_filter_new(finder->units, all->len > 1 ? finder->key : NULL);
    for (guint i = 0; i < all->len; i++) {
        if (unit_filter_passes(filter, all->pdata[i]))
            search_unit(finder, all->pdata[i]);
    }
}

/* A thunk adjusts `this` and goes on to the function itself. */
static bool is_thunk(const char *name)
{
    return g_str_has_prefix(name, "_ZT") || g_str_has_prefix(name, "__pfx_");
}

static void search_symbols(Finder *finder)
{
    const GArray *symbols = binary_functions(finder->units->binary);
    for (guint i = 0; i < symbols->len; i++) {
        BinarySymbol *symbol = &g_array_index(symbols, BinarySymbol, i);
        if ((finder->key && !strstr(symbol->name, finder->key)) || is_thunk(symbol->name))
            continue;
        g_autofree char *bare =
            g_strndup(symbol->name, (size_t)(clone_suffix(symbol->name) - symbol->name));
        if (admit(finder, name_pattern_fit(finder->pattern, bare, NULL, NULL)))
            g_ptr_array_add(finder->found->symbols, symbol);
    }
}

/* A mangled name, or a clone's, means just that symbol. */
static bool find_exact(Functions *found, Units *units, const char *name)
{
    g_autofree char *plain = demangle(name);
    if (!plain && !*clone_suffix(name))
        return false;
    const GArray *symbols = binary_functions(units->binary);
    for (guint i = 0; i < symbols->len; i++) {
        BinarySymbol *symbol = &g_array_index(symbols, BinarySymbol, i);
        if (g_str_equal(symbol->name, name))
            g_ptr_array_add(found->symbols, symbol);
    }
    found->is_exact = found->symbols->len > 0;
    return found->is_exact;
}

/* An alias has a symbol but no DIE of its own. */
static void add_aliased(Functions *found, Units *units)
{
    for (guint i = 0; i < found->symbols->len; i++) {
        const BinarySymbol *symbol = found->symbols->pdata[i];
        Body *body = symbol->is_indirect ? NULL : body_at(units, symbol->address);
        if (body && !g_ptr_array_find(found->instances, body->instances->pdata[0], NULL))
            g_ptr_array_add(found->instances, body->instances->pdata[0]);
    }
}

static bool search(Functions *found, Units *units, const char *name, const char *file)
{
    if (file || !find_exact(found, units, name)) {
        g_autoptr(NamePattern) pattern = name_pattern_new(name);
        g_autoptr(GHashTable) fits = g_hash_table_new(NULL, NULL);
        Finder finder = {units, pattern, name_pattern_key(pattern), file, found, .fits = fits};
        search_units(&finder);
        if (!file)
            search_symbols(&finder);
    }
    if (!found->instances->len)
        add_aliased(found, units);
    return found->instances->len || found->symbols->len;
}

static void offer(Nearest *nearest, const char *name)
{
    nearest_offer(nearest, name, name);
    for (const char *at = name; (at = strstr(at, "::")); at += 2)
        nearest_offer(nearest, at + 2, name);
}

/* Inline functions have no symbols. They are left out where reading them all would take seconds. */
static void offer_inlined(Nearest *nearest, Units *units)
{
    enum {
        LARGEST_INFO = 16 << 20
    };
    Cursor info = units->all->len ? units_section(units, ".debug_info") : (Cursor){0};
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < units->all->len && cursor_remaining(&info) <= LARGEST_INFO; i++) {
        const GArray *functions = unit_functions(units->all->pdata[i]);
        for (guint j = 0; j < functions->len; j++) {
            const Body *body =
                body_of(units->all->pdata[i], &g_array_index(functions, Dwarf_Die, j));
            for (guint k = 1; k < body->instances->len; k++) {
                Instance *instance = body->instances->pdata[k];
                bool is_new = g_hash_table_add(seen, die_origin(&instance->die).addr);
                if (is_new && instance_name(instance))
                    offer(nearest, instance_name(instance));
            }
        }
    }
}

static bool explain_unknown(Units *units, const char *name, GError **error)
{
    const Binary *binary = units->binary;
    const GArray *symbols = binary_functions(units->binary);
    g_auto(Nearest) nearest = {.wanted = name};
    for (guint i = 0; i < symbols->len; i++) {
        const char *symbol = g_array_index(symbols, BinarySymbol, i).name;
        g_autofree char *signature = strchr(name, '(') ? demangle_signature(symbol) : NULL;
        if (!is_thunk(symbol))
            offer(&nearest, signature ? signature : symbol_source_name(units, symbol));
    }
    offer_inlined(&nearest, units);
    const char *owner = binary->kind == BINARY_KERNEL ? "the kernel"
                        : binary->module              ? binary->module
                                                      : binary->path;
    const char *caveat = binary->dwarf ? "" : " (inline functions need debug information)";
    if (!nearest.best)
        return error_set_code(
            error, ENOENT,
            "%s has no function '%s', nor any symbols; install its debug information", owner, name);
    return error_set_code(error, ENOENT, "%s has no function '%s'%s; did you mean '%s'?", owner,
                          name, caveat, nearest.best);
}

bool functions_find(Functions *found, Binary *binary, const char *name, const char *file,
                    GError **error)
{
    Units *units = units_of(binary);
    *found = (Functions){.instances = g_ptr_array_new(), .symbols = g_ptr_array_new()};
    if (search(found, units, name, file))
        return true;
    if (!file || !search(found, units, name, NULL))
        return explain_unknown(units, name, error);
    const Instance *other = found->instances->len ? found->instances->pdata[0] : NULL;
    if (!other || !other->declared.path)
        return error_set(
            error, "no debug information tells the file of '%s'; leave out @%s, or build with -g",
            name, file);
    return error_set(error, "%s has no function '%s'; there is one in %s", file, name,
                     other->declared.path);
}

void functions_clear(Functions *found)
{
    g_clear_pointer(&found->instances, g_ptr_array_unref);
    g_clear_pointer(&found->symbols, g_ptr_array_unref);
}

static void lower_to_own_rows(Position *first, Instance *instance)
{
    Body *body = instance->body;
    const GArray *rows = body_rows(body);
    for (guint i = 0; i < rows->len; i++) {
        const LineRow *row = &g_array_index(rows, LineRow, i);
        const char *path = unit_path(body->unit, row->file);
        if (row->line && (!first->line || (path == first->path && row->line < first->line)) &&
            body_row_owner(body, row) == instance)
            *first = (Position){.path = path, .line = row->line};
    }
}

Position functions_declaration(const Functions *found, Instance *instance)
{
    if (instance->declared.line && instance->declared.path)
        return instance->declared;
    Position first = {0};
    const void *origin = die_origin(&instance->die).addr;
    for (guint i = 0; i < found->instances->len; i++) {
        Instance *other = found->instances->pdata[i];
        if (die_origin(&other->die).addr == origin)
            lower_to_own_rows(&first, other);
    }
    return first;
}
