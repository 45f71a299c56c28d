#include "probe/visible.h"

#include "base/error.h"
#include "object/demangle.h"
#include "probe/location.h"
#include "probe/registers.h"
#include "probe/scope.h"
#include "probe/types.h"

#include <inttypes.h>

static void variable_clear(void *data)
{
    VisibleVariable *variable = data;
    g_free(variable->type);
    g_free(variable->name);
}

static void site_clear(void *data)
{
    VisibleSite *site = data;
    g_free(site->place);
    g_array_unref(site->variables);
}

static int compare_variables(const void *first, const void *second)
{
    const VisibleVariable *a = first;
    const VisibleVariable *b = second;
    int order = strcmp(a->type, b->type);
    return order ? order : strcmp(a->name, b->name);
}

/* `hiding` may be NULL. */
static void add_reachable(GArray *visible, const Viewpoint *view, const GArray *variables,
                          const GArray *hiding)
{
    for (size_t i = 0; i < variables->len; i++) {
        ScopeVariable *variable = &g_array_index(variables, ScopeVariable, i);
        Storage storage = location_find(view, &variable->die);
        if (!storage_is_reachable(&storage, &variable->die) ||
            (hiding && scope_named(hiding, variable->name)))
            continue;
        VisibleVariable found = {type_spell(&variable->die), g_strdup(variable->name)};
        g_array_append_val(visible, found);
    }
}

static char *spell_place(const Viewpoint *view)
{
    uint64_t address = view->site->address;
    const char *name = view->function ? dwarf_diename(view->function) : NULL;
    if (name && dwarf_hasattr(view->function, DW_AT_low_pc))
        return g_strdup_printf("%s+%" PRIu64, name, address - view->entry);
    /* The function is in several parts, each with a symbol. */
    const BinarySymbol *symbol = binary_function_at(view->binary, address);
    if (!symbol)
        return g_strdup_printf("0x%" PRIx64, address);
    g_autofree char *demangled = demangle(symbol->name);
    return g_strdup_printf("%s+%" PRIu64, demangled ? demangled : symbol->name,
                           address - symbol->address);
}

static VisibleSite look_around(const Viewpoint *view, bool with_globals)
{
    VisibleSite site = {spell_place(view), g_array_new(false, false, sizeof(VisibleVariable))};
    g_array_set_clear_func(site.variables, variable_clear);
    g_autoptr(GArray) locals = scope_locals(view);
    add_reachable(site.variables, view, locals, NULL);
    if (with_globals) {
        g_autoptr(GArray) globals = scope_globals(view, view->unit);
        add_reachable(site.variables, view, globals, locals);
    }
    g_array_sort(site.variables, compare_variables);
    return site;
}

GArray *visible_find(Binary *binary, const ProbePlace *place, bool with_globals, GError **error)
{
    g_autoptr(GArray) sites = sites_find(binary, place, error);
    if (!sites)
        return NULL;
    if (binary->dwarf && !registers_are_known(binary->cpu)) {
        error_format(error, 0, "variables can be fetched only on x86-64, i386 and arm64");
        return NULL;
    }
    g_autoptr(GArray) visible = g_array_new(false, false, sizeof(VisibleSite));
    g_array_set_clear_func(visible, site_clear);
    for (size_t i = 0; i < sites->len; i++) {
        Viewpoint view = viewpoint_make(binary, &g_array_index(sites, Site, i));
        if (!view.unit)
            continue;
        VisibleSite site = look_around(&view, with_globals);
        g_array_append_val(visible, site);
    }
    if (visible->len)
        return g_steal_pointer(&visible);
    error_format(error, 0,
                 "there is no debug information for that place; build with -g, or install the "
                 "debug package");
    return NULL;
}
