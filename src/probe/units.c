#include "probe/units.h"

#include <fnmatch.h>

static void unit_free(void *data)
{
    Unit *unit = data;
    g_clear_pointer(&unit->lines, line_table_free);
    g_clear_pointer(&unit->functions, g_array_unref);
    range_index_clear(&unit->function_ranges);
    g_free(unit);
}

Cursor units_section(const Units *units, const char *name)
{
    const ElfFile *file = units->binary->dwarf_holder;
    g_autofree char *old_name = g_strconcat(".z", name + 1, NULL);
    const ElfSection *section = elf_file_section(file, name);
    return elf_file_inflated(file, section ? section : elf_file_section(file, old_name));
}

static void list_units(Units *units)
{
    Binary *binary = units->binary;
    units->split = split_units_new(binary->dwarf_holder, binary->path, binary->search);
    units->sections = (LineSections){
        .lines = units_section(units, ".debug_line"),
        .line_strings = units_section(units, ".debug_line_str"),
        .strings = units_section(units, ".debug_str"),
    };
    elf_file_code_bounds(binary->file, &units->sections.code.start, &units->sections.code.end);
    Dwarf_Die die;
    uint8_t type;
    for (Dwarf_CU *at = NULL; !dwarf_get_units(binary->dwarf, at, &at, NULL, &type, &die, NULL);) {
        if (!die.addr || type == DW_UT_type)
            continue;
        Unit *unit = g_new(Unit, 1);
        *unit = (Unit){.units = units, .skeleton = die};
        g_ptr_array_add(units->all, unit);
        g_hash_table_insert(units->by_handle, at, unit);
    }
}

Units *units_of(Binary *binary)
{
    if (binary->units)
        return binary->units;
    Units *units = binary->units = g_new0(Units, 1);
    units->binary = binary;
    units->all = g_ptr_array_new_with_free_func(unit_free);
    units->names = die_names_new();
    units->by_handle = g_hash_table_new(NULL, NULL);
    units->strings = g_string_chunk_new(4096);
    if (binary->dwarf)
        list_units(units);
    return units;
}

void units_free(Units *units)
{
    g_clear_pointer(&units->bodies, g_hash_table_unref);
    g_clear_pointer(&units->code, instructions_free);
    g_clear_pointer(&units->split, split_units_free);
    g_ptr_array_unref(units->all);
    die_names_free(units->names);
    g_hash_table_unref(units->by_handle);
    range_index_clear(&units->ranges);
    g_string_chunk_free(units->strings);
    g_free(units);
}

const char *units_keep(Units *units, const char *text)
{
    return g_string_chunk_insert_const(units->strings, text);
}

Instructions *units_code(Units *units)
{
    if (!units->has_sought_code && units->binary->file)
        units->code = instructions_new(units->binary, NULL);
    units->has_sought_code = true;
    return units->code;
}

Dwarf_Die *unit_die(Unit *unit)
{
    if (!unit->whole.addr) {
        unit->whole = split_units_resolve(unit->units->split, &unit->skeleton, &unit->list_bias);
        g_hash_table_insert(unit->units->by_handle, unit->whole.cu, unit);
    }
    return &unit->whole;
}

void unit_add_spans(Unit *unit, Dwarf_Die *die, GArray *spans)
{
    const Span *code = &unit->units->sections.code;
    bool is_biased =
        unit->list_bias && die->cu != unit->skeleton.cu && dwarf_hasattr(die, DW_AT_ranges);
    Dwarf_Addr base;
    Span span;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &span.start, &span.end)) > 0;) {
        if (is_biased && !base)
            span = (Span){span.start + unit->list_bias, span.end + unit->list_bias};
        if (span.start >= code->start && span.start < span.end && span.end <= code->end)
            g_array_append_val(spans, span);
    }
}

static bool index_spans(Unit *unit, Dwarf_Die *die, RangeIndex *index, uint32_t value)
{
    if (!dwarf_hasattr(die, DW_AT_low_pc) && !dwarf_hasattr(die, DW_AT_ranges))
        return false;
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(Span));
    unit_add_spans(unit, die, spans);
    for (guint i = 0; i < spans->len; i++) {
        const Span *span = &g_array_index(spans, Span, i);
        range_index_add(index, span->start, span->end, value);
    }
    return spans->len > 0;
}

static bool may_hold_functions(int tag, bool is_c)
{
    if (tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type)
        return !is_c;
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
           tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block;
}

static void add_functions(Unit *unit, Dwarf_Die *parent, bool is_c, int depth)
{
    FOREACH_CHILD(child, parent) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram &&
            index_spans(unit, &child, &unit->function_ranges, unit->functions->len))
            g_array_append_val(unit->functions, child);
        if (depth < DIE_NESTING_LIMIT && may_hold_functions(tag, is_c))
            add_functions(unit, &child, is_c, depth + 1);
    }
}

const GArray *unit_functions(Unit *unit)
{
    if (!unit->functions) {
        unit->functions = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
        add_functions(unit, unit_die(unit), die_is_c(unit_die(unit)), 0);
        range_index_sort(&unit->function_ranges);
        range_index_link(&unit->function_ranges);
    }
    return unit->functions;
}

Unit *units_find(Units *units, uint64_t address, Dwarf_Die *function)
{
    if (!units->ranges.count) {
        for (guint i = 0; i < units->all->len; i++) {
            Unit *unit = units->all->pdata[i];
            index_spans(unit, &unit->skeleton, &units->ranges, i);
        }
        range_index_sort(&units->ranges);
        range_index_link(&units->ranges);
    }
    const Range *range = range_index_find(&units->ranges, address);
    if (!range)
        return NULL;
    Unit *unit = units->all->pdata[range->value];
    const GArray *functions = unit_functions(unit);
    range = range_index_find(&unit->function_ranges, address);
    if (!range)
        return NULL;
    *function = g_array_index(functions, Dwarf_Die, range->value);
    return unit;
}

LineTable *unit_lines(Unit *unit)
{
    if (!unit->lines)
        unit->lines = line_table_new(&unit->units->sections,
                                     die_number(&unit->skeleton, DW_AT_stmt_list, UINT64_MAX));
    return unit->lines;
}

/* A relative folder, as in reproducible builds, leads nowhere and may be in `path` already. */
static const char *keep_path(Unit *unit, const char *path)
{
    const char *folder = die_string(&unit->skeleton, DW_AT_comp_dir);
    if (path[0] != '/' && (!folder || folder[0] != '/'))
        return units_keep(unit->units, path + (g_str_has_prefix(path, "./") ? 2 : 0));
    g_autofree char *whole = g_canonicalize_filename(path, path[0] == '/' ? "/" : folder);
    return units_keep(unit->units, whole);
}

const char *unit_path(Unit *unit, uint64_t number)
{
    LineTable *table = unit_lines(unit);
    if (number >= table->files->len)
        return NULL;
    LineFile *file = &g_array_index(table->files, LineFile, number);
    if (file->name && !file->path) {
        bool has_folder = file->name[0] != '/' && file->folder < table->folders->len;
        const char *folder = has_folder ? table->folders->pdata[file->folder] : NULL;
        g_autofree char *path = g_build_filename(folder ? folder : "", file->name, NULL);
        file->path = keep_path(unit, path);
    }
    return file->path;
}

const char *unit_path_of(Unit *unit, Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    Dwarf_Word number;
    if (dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number) != 0)
        return NULL;
    Unit *owner = g_hash_table_lookup(unit->units->by_handle, found.cu);
    if (owner)
        return unit_path(owner, number);
    /* It lies in a type unit, or in the file that dwz shares between binaries. */
    Dwarf_Die foreign;
    Dwarf_Files *files;
    if (!dwarf_cu_die(found.cu, &foreign, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&foreign, &files, NULL) != 0)
        return NULL;
    const char *path = dwarf_filesrc(files, number, NULL, NULL);
    return path ? keep_path(unit, path) : NULL;
}

static bool ends_with_parts(const char *path, const char *end, bool may_be_glob)
{
    for (const char *at = path; at; at = strchr(at, '/'), at = at ? at + 1 : NULL) {
        if (g_str_equal(at, end) || (may_be_glob && fnmatch(end, at, FNM_PATHNAME) == 0))
            return true;
    }
    return false;
}

bool path_matches(const char *path, const char *wanted)
{
    if (!path)
        return false;
    while (g_str_has_prefix(wanted, "./") || g_str_has_prefix(wanted, "../"))
        wanted = strchr(wanted, '/') + 1;
    return ends_with_parts(path, wanted, strpbrk(wanted, "*?[") != NULL) ||
           (path[0] != '/' && wanted[0] == '/' && ends_with_parts(wanted, path, false));
}
