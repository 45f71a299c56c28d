#include "probe/scope.h"

#include "base/error.h"
#include "probe/types.h"

static void variable_clear(void *data)
{
    g_free(((ScopeVariable *)data)->name);
}

static GArray *variables_new(void)
{
    GArray *variables = g_array_new(false, false, sizeof(ScopeVariable));
    g_array_set_clear_func(variables, variable_clear);
    return variables;
}

ScopeVariable *scope_named(const GArray *variables, const char *name)
{
    for (size_t i = 0; i < variables->len; i++) {
        ScopeVariable *variable = &g_array_index(variables, ScopeVariable, i);
        if (g_str_equal(variable->name, name))
            return variable;
    }
    return NULL;
}

static bool has_place(Dwarf_Die *variable)
{
    return dwarf_hasattr(variable, DW_AT_location) || dwarf_hasattr(variable, DW_AT_const_value);
}

static bool has_code(Dwarf_Die *scope)
{
    return dwarf_hasattr(scope, DW_AT_low_pc) || dwarf_hasattr(scope, DW_AT_ranges);
}

/* Those from `first` on are of this scope, and give way to a DIE that has a place. */
static void add_locals(GArray *variables, size_t first, Dwarf_Die *scope, bool in_pack)
{
    FOREACH_CHILD(child, scope) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_GNU_formal_parameter_pack && !in_pack)
            add_locals(variables, first, &child, true);
        const char *name = dwarf_diename(&child);
        if (!name || (tag != DW_TAG_variable && tag != DW_TAG_formal_parameter))
            continue;
        ScopeVariable *known = scope_named(variables, name);
        if (!known) {
            ScopeVariable variable = {g_strdup(name), child, tag == DW_TAG_formal_parameter};
            g_array_append_val(variables, variable);
        } else if (known >= &g_array_index(variables, ScopeVariable, first) && has_place(&child)) {
            known->die = child;
        }
    }
}

GArray *scope_locals(const Viewpoint *view)
{
    GArray *variables = variables_new();
    for (size_t i = 0; i < view->own_count; i++) {
        /* The abstract scope has the source's order, its statics, and what this copy has lost. */
        size_t first = variables->len;
        Dwarf_Die origin;
        if (die_follow(&view->scopes[i], DW_AT_abstract_origin, &origin) && !has_code(&origin))
            add_locals(variables, first, &origin, false);
        add_locals(variables, first, &view->scopes[i], false);
    }
    return variables;
}

typedef struct {
    GArray *variables;
    GHashTable *by_die; /* From a declaration's address to its index, plus 1. */
    GHashTable *by_name;
    GHashTable *imported;
    GArray *definitions; /* Of Dwarf_Die. They wait, since their declarations may come later. */
    bool has_classes;
    Dwarf_CU *source; /* Of the innermost function. */
} Gathering;

/* Link-time optimisation puts many files in one unit, and each DIE refers to its own file's. */
static Dwarf_CU *source_of(Dwarf_Die *die)
{
    return die_origin(die).cu;
}

static bool supersedes(const Gathering *gathering, Dwarf_Die *die, Dwarf_Die *known)
{
    if (source_of(die) == source_of(known))
        return has_place(die);
    if (source_of(known) == gathering->source)
        return has_place(die) && die_flag(die, DW_AT_external) && die_flag(known, DW_AT_external);
    return source_of(die) == gathering->source || (has_place(die) && die_flag(die, DW_AT_external));
}

static void add_global(Gathering *gathering, Dwarf_Die *die, const char *prefix)
{
    Dwarf_Die declaration;
    const char *name = dwarf_diename(die);
    if (!name)
        return;
    g_autofree char *qualified = g_strconcat(prefix, name, NULL);
    size_t known = 0;
    if (die_follow(die, DW_AT_specification, &declaration))
        known = GPOINTER_TO_SIZE(g_hash_table_lookup(gathering->by_die, declaration.addr));
    if (!known)
        known = GPOINTER_TO_SIZE(g_hash_table_lookup(gathering->by_name, qualified));
    if (known) {
        Dwarf_Die *kept = &g_array_index(gathering->variables, ScopeVariable, known - 1).die;
        if (supersedes(gathering, die, kept))
            *kept = *die;
        return;
    }
    ScopeVariable variable = {g_steal_pointer(&qualified), *die, false};
    g_array_append_val(gathering->variables, variable);
    g_hash_table_insert(gathering->by_die, die->addr, GSIZE_TO_POINTER(gathering->variables->len));
    g_hash_table_insert(gathering->by_name, variable.name,
                        GSIZE_TO_POINTER(gathering->variables->len));
}

static void add_globals(Gathering *gathering, Dwarf_Die *parent, const char *prefix, int depth)
{
    if (depth > TYPE_DEPTH_LIMIT)
        return;
    FOREACH_CHILD(child, parent) {
        int tag = dwarf_tag(&child);
        Dwarf_Die imported;
        if (tag == DW_TAG_variable && dwarf_hasattr(&child, DW_AT_specification)) {
            g_array_append_val(gathering->definitions, child);
        } else if (tag == DW_TAG_variable ||
                   (tag == DW_TAG_member && dwarf_hasattr(&child, DW_AT_declaration))) {
            add_global(gathering, &child, prefix);
        } else if (tag == DW_TAG_namespace || (gathering->has_classes && type_is_record(&child))) {
            const char *name = dwarf_diename(&child);
            g_autofree char *inner = g_strconcat(prefix, name, "::", NULL);
            add_globals(gathering, &child, inner, depth + 1);
        } else if (tag == DW_TAG_imported_unit && die_follow(&child, DW_AT_import, &imported) &&
                   g_hash_table_add(gathering->imported, imported.addr)) {
            add_globals(gathering, &imported, prefix, depth + 1);
        }
    }
}

GArray *scope_globals(const Viewpoint *view, Dwarf_Die *unit)
{
    g_autoptr(GHashTable) by_die = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) imported = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) definitions = g_array_new(false, false, sizeof(Dwarf_Die));

    Gathering gathering = {variables_new(), by_die,      by_name,
                           imported,        definitions, !die_is_c(unit)};
    gathering.source = view->own_count ? source_of(&view->scopes[view->own_count - 1]) : NULL;
    add_globals(&gathering, unit, "", 0);
    for (size_t i = 0; i < definitions->len; i++)
        add_global(&gathering, &g_array_index(definitions, Dwarf_Die, i), "");
    return gathering.variables;
}

enum {
    RANK_NONE,
    RANK_FOREIGN, /* In a namespace that the function is not in. */
    RANK_VISIBLE,
};

/* How well a global answers to `name` in `function`: the deeper the namespace that they share, the
 * better, and then one that is visible to all files comes before a static one. */
static size_t rank_global(ScopeVariable *global, const char *name, const char *function)
{
    bool is_rooted = g_str_has_prefix(name, "::");
    name += is_rooted ? strlen("::") : 0;
    if (!g_str_has_suffix(global->name, name))
        return RANK_NONE;
    size_t prefix = strlen(global->name) - strlen(name);
    if (prefix && (is_rooted || global->name[prefix - 1] != ':'))
        return RANK_NONE;
    if (strncmp(global->name, function, prefix) != 0)
        return RANK_FOREIGN;
    return RANK_VISIBLE + 2 * prefix + die_flag(&global->die, DW_AT_external);
}

/* The global that answers best so far. */
typedef struct {
    size_t rank;
    Dwarf_Die die;
    char *name;
    char *rival; /* The name of another variable that answers as well, or NULL. */
} Match;

static void match_clear(Match *match)
{
    g_free(match->name);
    g_free(match->rival);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Match, match_clear)

/* Many units may describe one variable, such as an inline one of C++. */
static bool is_same_variable(Match *match, ScopeVariable *global)
{
    return match->die.addr == global->die.addr ||
           (g_str_equal(match->name, global->name) && die_flag(&match->die, DW_AT_external) &&
            die_flag(&global->die, DW_AT_external));
}

static void match_offer(Match *match, ScopeVariable *global, size_t rank)
{
    if (rank > match->rank) {
        match_clear(match);
        *match = (Match){rank, global->die, g_strdup(global->name)};
    } else if (rank && rank == match->rank && !match->rival && !is_same_variable(match, global)) {
        match->rival = g_strdup(global->name);
    }
}

static void search_unit(const Viewpoint *view, Dwarf_Die *unit, Nearest *nearest, Match *match)
{
    g_autoptr(GArray) globals = scope_globals(view, unit);
    bool is_own = unit == view->unit;
    const char *function = view->site->function ? view->site->function : "";
    for (size_t i = 0; i < globals->len; i++) {
        ScopeVariable *global = &g_array_index(globals, ScopeVariable, i);
        if (is_own || has_place(&global->die))
            match_offer(match, global, rank_global(global, nearest->wanted, function));
        if (is_own)
            nearest_offer(nearest, global->name, global->name);
    }
}

static void search_all_units(const Viewpoint *view, Nearest *nearest, Match *match)
{
    const char *colon = strrchr(nearest->wanted, ':');
    if (!inspector_may_define(view->inspector, colon ? colon + 1 : nearest->wanted))
        return;
    const GPtrArray *units = units_of(view->binary)->all;
    for (size_t i = 0; i < units->len; i++) {
        search_unit(view, unit_die(units->pdata[i]), nearest, match);
        if (match->rank >= RANK_VISIBLE && die_flag(&match->die, DW_AT_external))
            return;
    }
}

static bool explain_rivals(const Match *match, const char *name, GError **error)
{
    if (g_str_equal(match->name, match->rival))
        return error_set(
            error,
            "several other files have a static variable '%s'; probe a place in the file "
            "whose variable you mean",
            name);
    return error_set(error, "'%s' may be %s or %s; write the one that you mean", name, match->name,
                     match->rival);
}

static bool has_member(const Viewpoint *view, Dwarf_Die object, Nearest *nearest)
{
    Dwarf_Die type;
    Member member;
    return type_of(&object, &type) && type_of(&type, &type) &&
           inspector_find_member(view->inspector, &type, nearest, &member);
}

bool scope_find(const Viewpoint *view, const char *name, Dwarf_Die *variable, bool *is_member,
                GError **error)
{
    g_auto(Nearest) nearest = {.wanted = name};
    g_autoptr(GArray) locals = scope_locals(view);
    const ScopeVariable *local = scope_named(locals, name);
    const ScopeVariable *object = scope_named(locals, "this");
    for (size_t i = 0; i < locals->len; i++) {
        const char *other = g_array_index(locals, ScopeVariable, i).name;
        nearest_offer(&nearest, other, other);
    }
    *is_member = !local && object && has_member(view, object->die, &nearest);
    if (local || *is_member) {
        *variable = local ? local->die : object->die;
        return true;
    }
    g_auto(Match) match = {0};
    search_unit(view, view->unit, &nearest, &match);
    if (!match.rank)
        search_all_units(view, &nearest, &match);
    *variable = match.die;
    if (match.rank)
        return !match.rival || explain_rivals(&match, name, error);
    if (!nearest.best)
        return error_set(error, "there is no variable '%s' in %s, nor any other", name,
                         view->site->function);
    return error_set(error, "there is no variable '%s' at this place in %s; the nearest is '%s'",
                     name, view->site->function, nearest.best);
}
