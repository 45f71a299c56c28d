#include "object/source_index.h"

#include "base/arena.h"
#include "base/table.h"
#include "object/die_names.h"
#include "object/dwarf_file.h"
#include "object/range_index.h"
#include "object/split_units.h"

/* How much of a level has been indexed. The quick way finds nearly everything, and the thorough
 * way is taken after the first miss. */
typedef enum {
    INDEXED_NOT,
    INDEXED_QUICKLY,
    INDEXED_THOROUGHLY
} Indexed;

/* A unit, a function or an inlined call. */
typedef struct Scope {
    Dwarf_Die die;
    struct Scope *caller; /* Of an inlined call; NULL for the others. */
    const char *name;     /* Of an inlined call, once it has been asked for. */
    uint64_t base;        /* Of the range lists within, where libdw does not know it. */
    Indexed indexed;
    RangeIndex inner; /* A unit's functions, or all of a function's inlined calls. */
} Scope;

TABLE_DEFINE(UnitTable, unit_table, uint64_t, uint32_t, hash_u64, TABLE_SAME)
TABLE_DEFINE(PathTable, path_table, const char *, const char *, hash_pointer, TABLE_SAME)

struct SourceIndex {
    ElfFile *elf;
    const char *binary_path;
    const Search *search;
    DwarfFile *file;
    SplitUnits *split; /* NULL until the first look-up. */
    DieNames *names;
    Arena arena;
    GPtrArray *scopes; /* The values of every range index are positions in this. */
    Scope root;        /* Its inner scopes are the units. */
    UnitTable units;   /* By the offset of the DIE. */
    PathTable paths;   /* libdw's relative file names, made absolute. */
    uint64_t code_start;
    uint64_t code_end;
    GArray *levels;
};

SourceIndex *source_index_new(ElfFile *file, const char *binary_path, const Search *search)
{
    DwarfFile *dwarf = dwarf_file_open_alone(file);
    if (!dwarf)
        return NULL;
    SourceIndex *index = g_new0(SourceIndex, 1);
    index->elf = file;
    index->binary_path = binary_path;
    index->search = search;
    index->file = dwarf;
    index->names = die_names_new();
    index->scopes = g_ptr_array_new();
    index->levels = g_array_new(false, false, sizeof(SourceLevel));
    elf_file_code_bounds(file, &index->code_start, &index->code_end);
    return index;
}

void source_index_free(SourceIndex *index)
{
    for (guint i = 0; i < index->scopes->len; i++)
        range_index_clear(&((Scope *)index->scopes->pdata[i])->inner);
    range_index_clear(&index->root.inner);
    g_ptr_array_unref(index->scopes);
    g_array_unref(index->levels);
    unit_table_clear(&index->units);
    path_table_clear(&index->paths);
    arena_clear(&index->arena);
    die_names_free(index->names);
    g_clear_pointer(&index->split, split_units_free);
    dwarf_file_free(index->file);
    g_free(index);
}

static Scope *add_scope(SourceIndex *index, const Dwarf_Die *die)
{
    Scope *scope = arena_new(&index->arena, Scope, 1);
    scope->die = *die;
    g_ptr_array_add(index->scopes, scope);
    return scope;
}

static bool is_code(const SourceIndex *index, uint64_t start, uint64_t end)
{
    return start >= index->code_start && start < end && end <= index->code_end;
}

/* Returns whether the DIE has any code. */
static bool add_ranges(const SourceIndex *index, Scope *outer, Dwarf_Die *die, uint32_t value)
{
    RangeIndex *ranges = &outer->inner;
    uint64_t missing_base = outer->base && dwarf_hasattr(die, DW_AT_ranges) ? outer->base : 0;
    size_t first = ranges->count;
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        if (missing_base && !base) {
            start += missing_base;
            end += missing_base;
        }
        if (!is_code(index, start, end))
            continue;
        /* Joined, or the second would seem to lie inside a callee that spans both. */
        if (ranges->count > first && ranges->ranges[ranges->count - 1].end == start)
            ranges->ranges[ranges->count - 1].end = end;
        else
            range_index_add(ranges, start, end, value);
    }
    return ranges->count > first;
}

/* Adds the DIE as a scope within `outer` if it has code, and else returns NULL. */
static Scope *add_inner(SourceIndex *index, Scope *outer, Dwarf_Die *die)
{
    if (!add_ranges(index, outer, die, index->scopes->len))
        return NULL;
    Scope *inner = add_scope(index, die);
    inner->base = outer->base;
    return inner;
}

static uint32_t unit_number(SourceIndex *index, Dwarf_Off offset)
{
    bool added;
    UnitTableSlot *slot = unit_table_insert(&index->units, offset, &added);
    if (added) {
        slot->value = index->scopes->len;
        Dwarf_Die die = {0};
        dwarf_offdie(dwarf_file_dwarf(index->file), offset, &die);
        add_scope(index, &die);
    }
    return slot->value;
}

/* Quickly from .debug_aranges, which clang does not write; thoroughly from the units' DIEs. */
static void index_units(SourceIndex *index, Scope *root)
{
    Dwarf *dwarf = dwarf_file_dwarf(index->file);
    if (root->indexed == INDEXED_THOROUGHLY) {
        Dwarf_Die die;
        for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL);) {
            if (die.addr && !unit_table_find(&index->units, dwarf_dieoffset(&die)))
                add_inner(index, root, &die);
        }
        return;
    }
    Dwarf_Aranges *table;
    size_t count;
    if (dwarf_getaranges(dwarf, &table, &count) != 0)
        return;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off offset;
        if (dwarf_getarangeinfo(dwarf_onearange(table, i), &start, &size, &offset) == 0 &&
            is_code(index, start, start + size))
            range_index_add(&root->inner, start, start + size, unit_number(index, offset));
    }
}

/* Only the thorough way looks inside types and functions, where gcc defines the members of local
 * classes. */
static void add_functions(SourceIndex *index, Scope *unit, Dwarf_Die *parent, bool seen, int depth)
{
    if (depth > DIE_NESTING_LIMIT)
        return;
    bool thorough = unit->indexed == INDEXED_THOROUGHLY;
    FOREACH_CHILD(die, parent) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram && !(thorough && seen))
            add_inner(index, unit, &die);
        bool is_namespace = tag == DW_TAG_namespace || tag == DW_TAG_module;
        if (is_namespace || (thorough && tag != DW_TAG_inlined_subroutine))
            add_functions(index, unit, &die, seen && is_namespace, depth + 1);
    }
}

static void index_functions(SourceIndex *index, Scope *unit)
{
    Dwarf_Die whole = split_units_resolve(index->split, &unit->die, &unit->base);
    add_functions(index, unit, &whole, true, 0);
}

/* gcc splits a function to inline its head, and may then inline the rest back. Unlike recursion,
 * that call is placed at the function's own name. */
static bool is_rejoined_part(Dwarf_Die *call, Dwarf_Die *caller)
{
    return die_origin(call).addr == die_origin(caller).addr &&
           die_number(call, DW_AT_call_line, 0) == die_number(call, DW_AT_decl_line, 0) &&
           die_number(call, DW_AT_call_column, 0) == die_number(call, DW_AT_decl_column, 0);
}

static void add_calls(SourceIndex *index, Scope *function, Dwarf_Die *parent, Scope *caller,
                      int depth)
{
    if (depth > DIE_NESTING_LIMIT)
        return;
    FOREACH_CHILD(die, parent) {
        if (dwarf_tag(&die) == DW_TAG_inlined_subroutine) {
            Scope *call = add_inner(index, function, &die);
            if (!call)
                call = add_scope(index, &die);
            call->caller = caller;
            add_calls(index, function, &die, call, depth + 1);
        } else if (die_is_block(&die)) {
            add_calls(index, function, &die, caller, depth + 1);
        }
    }
}

static void index_calls(SourceIndex *index, Scope *function)
{
    function->indexed = INDEXED_THOROUGHLY;
    add_calls(index, function, &function->die, function, 0);
}

typedef void Indexer(SourceIndex *index, Scope *scope);

static Scope *find_inner(SourceIndex *index, Scope *scope, Indexer *indexer, uint64_t address)
{
    const Range *range;
    while (!(range = range_index_find(&scope->inner, address))) {
        if (scope->indexed == INDEXED_THOROUGHLY)
            return NULL;
        scope->indexed++;
        indexer(index, scope);
        range_index_sort(&scope->inner);
        range_index_link(&scope->inner);
    }
    return index->scopes->pdata[range->value];
}

static const char *absolute_path(SourceIndex *index, Scope *unit, const char *path)
{
    if (!path || path[0] == '/')
        return path;
    bool added;
    PathTableSlot *slot = path_table_insert(&index->paths, path, &added);
    if (added) {
        const char *folder = die_string(&unit->die, DW_AT_comp_dir);
        /* A relative folder, as in reproducible builds, leads nowhere and may be there already. */
        g_autofree char *joined =
            folder && folder[0] == '/' ? g_build_filename(folder, path, NULL) : NULL;
        slot->value = joined ? arena_string(&index->arena, joined) : path;
    }
    return slot->value;
}

static void find_line(SourceIndex *index, Scope *unit, uint64_t address, SourceLevel *level)
{
    Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
    int line;
    if (row && dwarf_lineno(row, &line) == 0) {
        level->file = absolute_path(index, unit, dwarf_linesrc(row, NULL, NULL));
        level->line = (uint32_t)line;
    }
}

static void find_call_site(SourceIndex *index, Scope *unit, Scope *call, SourceLevel *level)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(&call->die, DW_AT_call_line, &attribute), &number) == 0)
        level->line = (uint32_t)number;
    if (dwarf_formudata(dwarf_attr(&call->die, DW_AT_call_file, &attribute), &number) == 0 &&
        dwarf_getsrcfiles(&unit->die, &files, NULL) == 0)
        level->file = absolute_path(index, unit, dwarf_filesrc(files, number, NULL, NULL));
}

size_t source_index_find(SourceIndex *index, uint64_t link_address, bool want_lines,
                         const SourceLevel **levels)
{
    if (!index->split) {
        dwarf_file_add_shared(index->file, index->elf, index->binary_path, index->search);
        index->split = split_units_new(index->elf, index->binary_path, index->search);
    }
    Scope *unit = find_inner(index, &index->root, index_units, link_address);
    if (!unit || !unit->die.addr)
        return 0;
    Scope *function = find_inner(index, unit, index_functions, link_address);
    Scope *call = function ? find_inner(index, function, index_calls, link_address) : NULL;
    want_lines = want_lines && dwarf_file_load_lines(index->file);

    g_array_set_size(index->levels, 0);
    SourceLevel level = {0};
    if (want_lines)
        find_line(index, unit, link_address, &level);
    for (; call && call->caller; call = call->caller) {
        if (is_rejoined_part(&call->die, &call->caller->die))
            continue;
        if (!call->name)
            call->name = die_names_find(index->names, &call->die);
        /* A call whose name is lost, with a dwz file say, counts as part of its caller. */
        level.inlined_name = call->name;
        if (level.inlined_name)
            g_array_append_val(index->levels, level);
        level = (SourceLevel){0};
        if (want_lines)
            find_call_site(index, unit, call, &level);
    }
    g_array_append_val(index->levels, level);
    *levels = &g_array_index(index->levels, SourceLevel, 0);
    return index->levels->len;
}
