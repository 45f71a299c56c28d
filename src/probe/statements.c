#include "probe/statements.h"

#include "base/error.h"
#include "base/nearest.h"
#include "probe/arrivals.h"

#include <dwarf.h>
#include <errno.h>

/* Without markers, a row is a statement only if its line differs from the last, which says little.
 * Go does choose its statements. */
static bool counts(Body *body, const LineRow *row)
{
    return row->line && (row->is_statement ||
                         (!body->has_markers && dwarf_srclang(unit_die(body->unit)) != DW_LANG_Go));
}

static bool has_code(const Instance *instance)
{
    return instance->entry || instance->spans->len;
}

void statements_list(Body *body, GArray *statements)
{
    const GArray *rows = body_rows(body);
    for (guint i = 0; i < rows->len; i++) {
        const LineRow *row = &g_array_index(rows, LineRow, i);
        bool is_empty = i + 1 < rows->len && row[1].address == row->address;
        if (!counts(body, row) || (is_empty && !body->has_markers))
            continue;
        Statement statement = {body_row_owner(body, row), unit_path(body->unit, row->file),
                               row->line};
        g_array_append_val(statements, statement);
    }
    for (guint i = 1; i < body->instances->len; i++) {
        const Instance *callee = body->instances->pdata[i];
        Statement call = {callee->caller, callee->called.path, callee->called.line};
        if (call.line && has_code(callee) && !instance_is_bogus(callee))
            g_array_append_val(statements, call);
    }
}

void statements_list_declarations(Body *body, GArray *statements)
{
    for (guint i = 0; i < body->instances->len; i++) {
        Instance *instance = body->instances->pdata[i];
        Statement head = {instance, instance->declared.path, instance->declared.line};
        if (head.line && has_code(instance))
            g_array_append_val(statements, head);
    }
}

void statements_keep_file(GArray *statements, const char *file)
{
    Statement *all = (Statement *)statements->data;
    const char *judged = NULL;
    bool matches = false;
    guint kept = 0;
    for (guint i = 0; i < statements->len; i++) {
        if (all[i].path != judged)
            matches = path_matches(all[i].path, file);
        judged = all[i].path;
        if (matches)
            all[kept++] = all[i];
    }
    g_array_set_size(statements, kept);
}

static bool is_on_line(const Statement *statement, const LineRow *row)
{
    return row->line == statement->line &&
           unit_path(statement->instance->body->unit, row->file) == statement->path;
}

static bool is_called_by(const Instance *callee, const Statement *statement)
{
    return callee->caller == statement->instance && callee->called.line == statement->line &&
           callee->called.path == statement->path;
}

/* Of several statements on a line, as in the head of a `for`, the first stands for it. */
static bool cast_markers(const Statement *statement, uint8_t *roles)
{
    Body *body = statement->instance->body;
    const LineRow *rows = (const LineRow *)body->rows->data;
    uint32_t column = UINT32_MAX;
    for (guint i = 0; i < body->rows->len; i++) {
        if (!rows[i].is_statement || unit_path(body->unit, rows[i].file) != statement->path ||
            body_row_owner(body, &rows[i]) != statement->instance)
            continue;
        roles[i] = ROLE_BETWEEN;
        if (rows[i].line == statement->line)
            column = MIN(column, rows[i].column);
    }
    for (guint i = 0; i < body->rows->len; i++) {
        if (roles[i] && rows[i].line == statement->line)
            roles[i] = rows[i].column == column ? ROLE_START : ROLE_NONE;
    }
    return column != UINT32_MAX;
}

/* The code of a line includes what was inlined there. */
static void cast_instructions(const Statement *statement, uint8_t *roles)
{
    Body *body = statement->instance->body;
    for (guint i = 0; i < body->rows->len; i++) {
        const LineRow *row = &g_array_index(body->rows, LineRow, i);
        const Instance *owner = body_row_is_prologue(body, row)
                                    ? body->instances->pdata[0]
                                    : body_instance_at(body, row->address);
        bool belongs = owner == statement->instance && is_on_line(statement, row);
        for (; owner && !belongs; owner = owner->caller)
            belongs = is_called_by(owner, statement);
        roles[i] = belongs && counts(body, row) ? ROLE_START : ROLE_NONE;
    }
}

static void add_site(const Statement *statement, uint64_t address, GArray *sites)
{
    Site site = instance_site(statement->instance, address);
    site.declaration_line = site.file == statement->path ? site.declaration_line : 0;
    site.file = statement->path;
    site.line = statement->line;
    g_array_append_val(sites, site);
}

/* Returns whether there were any. */
static bool add_arrivals(const Statement *statement, const uint8_t *roles, bool are_markers,
                         GArray *sites)
{
    g_autoptr(GArray) arrivals = arrivals_find(statement->instance->body, roles, are_markers);
    for (guint i = 0; i < arrivals->len; i++)
        add_site(statement, g_array_index(arrivals, Arrival, i).address, sites);
    return arrivals->len > 0;
}

static uint64_t start_of(const Instance *instance)
{
    return instance->entry ? instance->entry : g_array_index(instance->spans, Span, 0).start;
}

void statement_add_sites(const Statement *statement, GArray *sites)
{
    Body *body = statement->instance->body;
    g_autofree uint8_t *roles = g_malloc0(body_rows(body)->len + 1);
    bool are_markers = body->has_markers && cast_markers(statement, roles);
    if (!are_markers)
        cast_instructions(statement, roles);
    if (add_arrivals(statement, roles, are_markers, sites))
        return;
    for (guint i = 1; i < body->instances->len; i++) {
        const Instance *callee = body->instances->pdata[i];
        if (is_called_by(callee, statement) && has_code(callee)) {
            add_site(statement, start_of(callee), sites);
            return;
        }
    }
}

/* gcc's DIE has room for one entry. Where it has copied the code, as in unrolling a loop, each
 * entry still has a marker, at the function's name. Returns whether the DIE's is among them. */
static bool cast_entry_markers(const Statement *head, uint8_t *roles)
{
    Instance *instance = head->instance;
    Body *body = instance->body;
    bool has_entry = false;
    for (guint i = 0; body->has_markers && i < body->rows->len; i++) {
        const LineRow *row = &g_array_index(body->rows, LineRow, i);
        if (!row->is_statement)
            continue;
        bool is_entry = row->column == instance->declared.column && is_on_line(head, row) &&
                        body_row_owner(body, row) == instance;
        roles[i] = is_entry ? ROLE_START : ROLE_BETWEEN;
        has_entry |= is_entry && row->address == instance->entry;
    }
    return has_entry;
}

static void cast_own_instructions(const Instance *instance, uint8_t *roles)
{
    const GArray *rows = instance->body->rows;
    for (guint i = 0; i < rows->len; i++) {
        const LineRow *row = &g_array_index(rows, LineRow, i);
        bool belongs =
            instance_covers(instance, row->address) && !body_row_is_prologue(instance->body, row);
        roles[i] = belongs && row->line ? ROLE_START : ROLE_NONE;
    }
}

static bool add_inlined_entries(const Statement *head, GArray *sites)
{
    Instance *instance = head->instance;
    g_autofree uint8_t *roles = g_malloc0(body_rows(instance->body)->len + 1);
    if (instance->entry)
        return instance->declared.column && cast_entry_markers(head, roles) &&
               add_arrivals(head, roles, true, sites);
    cast_own_instructions(instance, roles);
    return add_arrivals(head, roles, false, sites);
}

void instance_add_entries(Instance *instance, GArray *sites)
{
    Statement head = {instance, instance->declared.path, instance->declared.line};
    if (has_code(instance) && !(instance->caller && add_inlined_entries(&head, sites)))
        add_site(&head, start_of(instance), sites);
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool draws_on(Unit *unit, const char *file)
{
    const GArray *files = unit_lines(unit)->files;
    const char *wanted = strpbrk(file, "*?[") ? NULL : last_part(file);
    for (guint i = 0; i < files->len; i++) {
        const char *name = g_array_index(files, LineFile, i).name;
        if (name && (!wanted || g_str_equal(last_part(name), wanted)) &&
            path_matches(unit_path(unit, i), file))
            return true;
    }
    return false;
}

static void explain_unknown_file(Units *units, const char *file, GError **error)
{
    const Binary *binary = units->binary;
    g_auto(Nearest) nearest = {.wanted = last_part(file)};
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < units->all->len; i++) {
        const GArray *files = unit_lines(units->all->pdata[i])->files;
        for (guint j = 0; j < files->len; j++) {
            const char *name = g_array_index(files, LineFile, j).name;
            if (name && g_hash_table_add(seen, (char *)last_part(name)))
                nearest_offer(&nearest, last_part(name),
                              strchr(file, '/') ? unit_path(units->all->pdata[i], j)
                                                : last_part(name));
        }
    }
    if (nearest.best)
        error_format(error, ENOENT, "%s has no source file '%s'; did you mean '%s'?", binary->path,
                     file, nearest.best);
    else
        error_format(error, ENOENT,
                     "%s has no debug information, which lines need; build it with -g, or install "
                     "its debug package",
                     binary->path ? binary->path : "the kernel");
}

GPtrArray *bodies_of_file(Binary *binary, const char *file, GError **error)
{
    Units *units = units_of(binary);
    g_autoptr(GPtrArray) bodies = g_ptr_array_new();
    bool is_known = false;
    for (guint i = 0; i < units->all->len; i++) {
        Unit *unit = units->all->pdata[i];
        if (!draws_on(unit, file))
            continue;
        is_known = true;
        const GArray *functions = unit_functions(unit);
        for (guint j = 0; j < functions->len; j++)
            g_ptr_array_add(bodies, body_of(unit, &g_array_index(functions, Dwarf_Die, j)));
    }
    if (!is_known)
        explain_unknown_file(units, file, error);
    return is_known ? g_steal_pointer(&bodies) : NULL;
}
