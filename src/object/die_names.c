#include "object/die_names.h"

#include "base/arena.h"
#include "base/table.h"
#include "object/demangle.h"
#include "object/range_index.h"

enum {
    DEEPEST_SCOPE = 64
};

/* The children of a DIE that have children of their own, and the offsets that each spans. */
typedef struct {
    GArray *dies;
    RangeIndex spans;
} Children;

/* Both are keyed by where the DIE is in memory, which is unique across files. */
TABLE_DEFINE(NameTable, name_table, const void *, const char *, hash_pointer, TABLE_SAME)
TABLE_DEFINE(ChildTable, child_table, const void *, Children, hash_pointer, TABLE_SAME)

struct DieNames {
    Arena arena;
    NameTable qualified;
    ChildTable children;
};

DieNames *die_names_new(void)
{
    return g_new0(DieNames, 1);
}

void die_names_free(DieNames *names)
{
    TABLE_FOREACH(slot, &names->children) {
        g_array_unref(slot->value.dies);
        range_index_clear(&slot->value.spans);
    }
    child_table_clear(&names->children);
    name_table_clear(&names->qualified);
    arena_clear(&names->arena);
    g_free(names);
}

static const Children *children_of(DieNames *names, Dwarf_Die *parent)
{
    bool added;
    Children *children = &child_table_insert(&names->children, parent->addr, &added)->value;
    if (!added)
        return children;
    children->dies = g_array_new(false, false, sizeof(Dwarf_Die));
    Dwarf_Die next;
    for (bool more = dwarf_child(parent, &next) == 0; more;) {
        Dwarf_Die child = next;
        more = dwarf_siblingof(&child, &next) == 0;
        if (dwarf_haschildren(&child) > 0) {
            range_index_add(&children->spans, dwarf_dieoffset(&child) + 1,
                            more ? dwarf_dieoffset(&next) : UINT64_MAX, children->dies->len);
            g_array_append_val(children->dies, child);
        }
    }
    range_index_link(&children->spans);
    return children;
}

/* The nearest DIE around `die` that is not a mere block. A DIE does not point to its parent, so
 * this descends from the unit. False at the top level. */
static bool find_scope(DieNames *names, Dwarf_Die *die, Dwarf_Die *scope)
{
    Dwarf_Die parent;
    if (!dwarf_diecu(die, &parent, NULL, NULL))
        return false;
    bool found = false;
    for (int depth = 0; depth < DEEPEST_SCOPE; depth++) {
        const Children *children = children_of(names, &parent);
        const Range *span = range_index_find(&children->spans, dwarf_dieoffset(die));
        if (!span)
            break;
        parent = g_array_index(children->dies, Dwarf_Die, span->value);
        if (dwarf_tag(&parent) != DW_TAG_lexical_block) {
            *scope = parent;
            found = true;
        }
    }
    return found;
}

static Dwarf_Die declaration_of(Dwarf_Die *die)
{
    Dwarf_Die declaration = *die;
    for (int i = 0; i < DIE_REFERENCE_LIMIT; i++) {
        Dwarf_Attribute reference;
        Dwarf_Die target;
        if ((!dwarf_attr(&declaration, DW_AT_abstract_origin, &reference) &&
             !dwarf_attr(&declaration, DW_AT_specification, &reference)) ||
            !dwarf_formref_die(&reference, &target))
            break;
        declaration = target;
    }
    return declaration;
}

/* `member` is the name of what was found inside `die`: a closure's type shows only by that. */
static const char *own_name(Dwarf_Die *die, const char *member)
{
    const char *name = dwarf_diename(die);
    if (name)
        return name;
    if (dwarf_tag(die) == DW_TAG_namespace)
        return "(anonymous namespace)";
    return g_str_has_prefix(member, "operator()") ? "{lambda}" : "{unnamed type}";
}

static const char *qualify(DieNames *names, Dwarf_Die die, const char *name)
{
    g_autoptr(GString) text = g_string_new(name);
    Dwarf_Die scope;
    for (int depth = 0; depth < DEEPEST_SCOPE && find_scope(names, &die, &scope); depth++) {
        g_string_prepend(text, "::");
        const char *mangled =
            dwarf_tag(&scope) == DW_TAG_subprogram ? die_linkage_name(&scope) : NULL;
        g_autofree char *whole = mangled ? demangle(mangled) : NULL;
        name = own_name(&scope, name);
        g_string_prepend(text, whole ? whole : name);
        if (whole)
            break;
        die = declaration_of(&scope);
    }
    return arena_string(&names->arena, text->str);
}

static const char *qualified_name(DieNames *names, Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);
    Dwarf_Die declaration = declaration_of(die);
    if (!name || die_is_c(&declaration))
        return name;
    bool added;
    NameTableSlot *slot = name_table_insert(&names->qualified, declaration.addr, &added);
    if (added)
        slot->value = qualify(names, declaration, name);
    return slot->value;
}

const char *die_names_find(DieNames *names, Dwarf_Die *function)
{
    const char *mangled = die_linkage_name(function);
    return mangled ? mangled : qualified_name(names, function);
}

const char *die_names_of_type(DieNames *names, Dwarf_Die *type)
{
    return qualified_name(names, type);
}
