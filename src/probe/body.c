#include "probe/body.h"

#include "object/demangle.h"

static void instance_free(void *data)
{
    Instance *instance = data;
    g_clear_pointer(&instance->blocks, g_array_unref);
    g_array_unref(instance->spans);
    g_free(instance);
}

static void body_free(void *data)
{
    Body *body = data;
    g_ptr_array_unref(body->instances);
    range_index_clear(&body->ranges);
    g_clear_pointer(&body->rows, g_array_unref);
    g_clear_pointer(&body->steps, g_array_unref);
    g_free(body);
}

static bool spans_cover(const GArray *spans, uint64_t address)
{
    for (guint i = 0; i < spans->len; i++) {
        const Span *span = &g_array_index(spans, Span, i);
        if (address >= span->start && address < span->end)
            return true;
    }
    return false;
}

bool instance_covers(const Instance *instance, uint64_t address)
{
    return spans_cover(instance->spans, address);
}

static void find_entry(Instance *instance)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr entry;
    if (!instance->caller) {
        /* Compilers list the part with the entry first, wherever the cold part lies. */
        instance->entry = g_array_index(instance->spans, Span, 0).start;
    } else if (dwarf_formaddr(dwarf_attr(&instance->die, DW_AT_entry_pc, &attribute), &entry) ==
                   0 &&
               instance_covers(instance->body->instances->pdata[0], entry)) {
        instance->entry = entry;
        instance->entry_view = (uint32_t)die_number(&instance->die, DW_AT_GNU_entry_view, 0);
    }
}

static Position read_position(Unit *unit, Dwarf_Die *die, unsigned file, unsigned line,
                              unsigned column)
{
    return (Position){unit_path_of(unit, die, file), (uint32_t)die_number(die, line, 0),
                      (uint32_t)die_number(die, column, 0)};
}

static Instance *add_instance(Body *body, Dwarf_Die *die, Instance *caller)
{
    Unit *unit = body->unit;
    Instance *instance = g_new(Instance, 1);
    *instance = (Instance){
        .body = body,
        .caller = caller,
        .die = *die,
        .spans = g_array_new(FALSE, FALSE, sizeof(Span)),
        .declared = read_position(unit, die, DW_AT_decl_file, DW_AT_decl_line, DW_AT_decl_column),
        .called = read_position(unit, die, DW_AT_call_file, DW_AT_call_line, DW_AT_call_column),
    };
    unit_add_spans(unit, die, instance->spans);
    for (guint i = 0; i < instance->spans->len; i++) {
        const Span *span = &g_array_index(instance->spans, Span, i);
        range_index_add(&body->ranges, span->start, span->end, body->instances->len);
    }
    g_ptr_array_add(body->instances, instance);
    find_entry(instance);
    return instance;
}

/* `blocks` ends with those around `parent`, of which the caller's own start at `first`. */
static void add_callees(Instance *caller, Dwarf_Die *parent, GArray *blocks, guint first, int depth)
{
    if (depth > DIE_NESTING_LIMIT)
        return;
    FOREACH_CHILD(child, parent) {
        if (dwarf_tag(&child) == DW_TAG_inlined_subroutine) {
            Instance *callee = add_instance(caller->body, &child, caller);
            if (blocks->len > first)
                callee->blocks = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof child),
                                                     &g_array_index(blocks, Dwarf_Die, first),
                                                     blocks->len - first);
            add_callees(callee, &child, blocks, blocks->len, depth + 1);
        } else if (die_is_block(&child)) {
            g_array_append_val(blocks, child);
            add_callees(caller, &child, blocks, first, depth + 1);
            g_array_set_size(blocks, blocks->len - 1);
        }
    }
}

Body *body_of(Unit *unit, Dwarf_Die *function)
{
    Units *units = unit->units;
    if (!units->bodies)
        units->bodies = g_hash_table_new_full(NULL, NULL, NULL, body_free);
    Body *body = g_hash_table_lookup(units->bodies, function->addr);
    if (body)
        return body;
    body = g_new(Body, 1);
    *body = (Body){.unit = unit, .instances = g_ptr_array_new_with_free_func(instance_free)};
    g_hash_table_insert(units->bodies, function->addr, body);
    g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
    add_callees(add_instance(body, function, NULL), function, blocks, 0, 0);
    range_index_sort(&body->ranges);
    range_index_link(&body->ranges);
    return body;
}

Body *body_at(Units *units, uint64_t address)
{
    Dwarf_Die function;
    Unit *unit = units_find(units, address, &function);
    return unit ? body_of(unit, &function) : NULL;
}

const GArray *body_rows(Body *body)
{
    if (body->rows)
        return body->rows;
    LineTable *table = unit_lines(body->unit);
    const GArray *all = line_table_rows(table);
    body->rows = g_array_new(FALSE, FALSE, sizeof(LineRow));
    for (size_t i = 0; i < body->ranges.count; i++) {
        const Range *range = &body->ranges.ranges[i];
        guint first = range->value ? 0 : line_rows_search(all, range->start);
        guint end = range->value ? 0 : line_rows_search(all, range->end);
        if (first < end)
            g_array_append_vals(body->rows, &g_array_index(all, LineRow, first), end - first);
    }
    const char *producer = die_string(unit_die(body->unit), DW_AT_producer);
    body->has_markers = table->has_other_rows && producer && g_str_has_prefix(producer, "GNU");
    return body->rows;
}

Instance *body_instance_at(const Body *body, uint64_t address)
{
    const Range *range = range_index_find(&body->ranges, address);
    Instance *innermost = body->instances->pdata[range ? range->value : 0];
    /* A callee's range may span two of its caller's, which then seem to lie within it. */
    for (; range && range->outer; range = &body->ranges.ranges[range->outer - 1]) {
        const Range *outer = &body->ranges.ranges[range->outer - 1];
        Instance *other = body->instances->pdata[outer->value];
        if (other->caller == innermost && address < outer->end)
            innermost = other;
    }
    return innermost;
}

static bool precedes_entry(const Instance *instance, const LineRow *row)
{
    return row->address == instance->entry && row->view < instance->entry_view;
}

/* How far a marker lies from an instance; 0 is the nearest. */
static uint64_t distance_to(const Instance *instance, const LineRow *row)
{
    enum {
        ENTERED = UINT16_MAX + 1,
        INSIDE,
        OUTSIDE
    };
    if (precedes_entry(instance, row))
        return UINT64_MAX - 1;
    if (row->address == instance->entry)
        return row->view - instance->entry_view;
    if (instance_covers(instance, row->address))
        return INSIDE;
    uint64_t gap = UINT32_MAX;
    for (guint i = 0; i < instance->spans->len; i++) {
        const Span *span = &g_array_index(instance->spans, Span, i);
        gap = MIN(gap, row->address >= span->end ? row->address - span->end
                                                 : span->start - row->address + 1);
    }
    return OUTSIDE +
           (row->address > instance->entry ? MIN(gap, row->address - instance->entry) : gap);
}

/* A marker has no code, so the ranges cannot tell whose it is. Its line can: that lies in the
 * function declared last before it. Only a lambda, which gcc gives no line, is told by its code. */
static Instance *marker_owner(const Body *body, const LineRow *row, Instance *innermost)
{
    const char *path = unit_path(body->unit, row->file);
    Instance *best = NULL;
    for (guint i = 0; i < body->instances->len; i++) {
        Instance *instance = body->instances->pdata[i];
        const Position *declared = &instance->declared;
        if (declared->path != path || declared->line > row->line || !declared->line)
            continue;
        if (!best || declared->line > best->declared.line ||
            (declared->line == best->declared.line &&
             distance_to(instance, row) <= distance_to(best, row)))
            best = instance;
    }
    for (Instance *around = innermost; around && around != best; around = around->caller) {
        bool is_lambda = !around->declared.line && !precedes_entry(around, row);
        if (is_lambda && (!best || instance_covers(best, row->address)))
            return around;
    }
    return best ? best : innermost;
}

bool body_row_is_prologue(const Body *body, const LineRow *row)
{
    return row->view == 0 && row->address == ((const Instance *)body->instances->pdata[0])->entry;
}

Instance *body_row_owner(Body *body, const LineRow *row)
{
    if (body_row_is_prologue(body, row))
        return body->instances->pdata[0];
    Instance *innermost = body_instance_at(body, row->address);
    return body->has_markers && row->is_statement ? marker_owner(body, row, innermost) : innermost;
}

bool instance_is_bogus(const Instance *instance)
{
    const Position *called = &instance->called;
    const Position *declared = &instance->declared;
    return instance->caller && called->line && called->line == declared->line &&
           called->path == declared->path &&
           (called->column == declared->column || !called->column || !declared->column);
}

const char *instance_name(Instance *instance)
{
    Units *units = instance->body->unit->units;
    const char *name = die_names_find(units->names, &instance->die);
    g_autofree char *plain = name ? demangle(name) : NULL;
    if (plain)
        return units_keep(units, plain);
    /* In C, a linkage name is the assembler's, such as "__GI_read". */
    return die_is_c(&instance->die) ? dwarf_diename(&instance->die) : name;
}

/* Appends the blocks within `parent` that cover the address, outermost first. */
static bool add_blocks_at(Unit *unit, Dwarf_Die *parent, uint64_t address, GArray *blocks)
{
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(Span));
    FOREACH_CHILD(child, parent) {
        if (!die_is_block(&child) || blocks->len > DIE_NESTING_LIMIT)
            continue;
        unit_add_spans(unit, &child, g_array_set_size(spans, 0));
        bool covers = spans_cover(spans, address);
        if (spans->len && !covers)
            continue;
        /* A block without ranges only groups others. */
        g_array_append_val(blocks, child);
        if (add_blocks_at(unit, &child, address, blocks) || covers)
            return true;
        g_array_set_size(blocks, blocks->len - 1);
    }
    return false;
}

static void append_reversed(GArray *scopes, const GArray *blocks)
{
    for (guint i = blocks ? blocks->len : 0; i > 0; i--)
        g_array_append_val(scopes, g_array_index(blocks, Dwarf_Die, i - 1));
}

Site instance_site(Instance *instance, uint64_t address)
{
    Unit *unit = instance->body->unit;
    Site site = {
        .address = address,
        .function = instance_name(instance),
        .file = instance->declared.path,
        .line = instance->declared.line,
        .declaration_line = instance->declared.line,
        .is_inlined = instance->caller != NULL,
        .scopes = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die)),
        .list_bias = unit->list_bias,
    };
    g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
    add_blocks_at(unit, &instance->die, address, blocks);
    append_reversed(site.scopes, blocks);
    for (const Instance *level = instance; level; level = level->caller) {
        g_array_append_val(site.scopes, level->die);
        append_reversed(site.scopes, level->blocks);
    }
    g_array_append_vals(site.scopes, unit_die(unit), 1);
    return site;
}
