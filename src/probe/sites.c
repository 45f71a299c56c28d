#include "probe/sites.h"

#include "base/error.h"
#include "probe/functions.h"
#include "probe/markers.h"
#include "probe/statements.h"

#include <inttypes.h>

static void site_clear(void *site)
{
    g_clear_pointer(&((Site *)site)->scopes, g_array_unref);
}

GArray *sites_new(void)
{
    GArray *sites = g_array_new(FALSE, FALSE, sizeof(Site));
    g_array_set_clear_func(sites, site_clear);
    return sites;
}

/* A cold part is jumped to with its function's frame in place. */
static bool starts_function(Binary *binary, uint64_t address)
{
    const BinarySymbol *symbol = binary_function_at(binary, address);
    return symbol && symbol->address == address &&
           !(symbol_is_continuation(symbol->name) && strstr(symbol->name, ".cold"));
}

static Site site_in_body(Body *body, uint64_t address)
{
    Instance *function = body->instances->pdata[0];
    if (address == function->entry) {
        Site site = instance_site(function, address);
        site.is_entry = true;
        return site;
    }
    Site site = instance_site(body_instance_at(body, address), address);
    const GArray *rows = body_rows(body);
    guint after = line_rows_search(rows, address + 1);
    const LineRow *row = after ? &g_array_index(rows, LineRow, after - 1) : NULL;
    const char *path = row && row->line ? unit_path(body->unit, row->file) : NULL;
    site.declaration_line = path == site.file ? site.declaration_line : 0;
    site.file = path;
    site.line = path ? row->line : 0;
    return site;
}

Site site_at(Binary *binary, uint64_t address)
{
    Units *units = units_of(binary);
    Body *body = body_at(units, address);
    Site site = body ? site_in_body(body, address)
                     : (Site){.address = address, .is_entry = starts_function(binary, address)};
    const BinarySymbol *symbol = site.function ? NULL : binary_function_at(binary, address);
    if (symbol)
        site.function = symbol_source_name(units, symbol->name);
    return site;
}

/* A deleting destructor calls the plain one, and then frees the object. */
static bool continues_call(const char *symbol)
{
    return symbol_is_continuation(symbol) ||
           (g_str_has_prefix(symbol, "_Z") && g_str_has_suffix(symbol, "D0Ev"));
}

/* Whether a probe at its entry would count a call that another instance has counted. */
static bool is_second_entry(Instance *instance)
{
    if (instance->caller)
        return instance_is_bogus(instance);
    const BinarySymbol *symbol =
        binary_function_at(instance->body->unit->units->binary, instance->entry);
    return symbol && continues_call(symbol->name);
}

static void add_entries(Instance *instance, GArray *sites)
{
    guint first = sites->len;
    instance_add_entries(instance, sites);
    if (!instance->caller)
        g_array_index(sites, Site, first).is_entry = true;
}

/* Symbols add what has no DWARF, and aliases. */
static void add_symbol_entries(Binary *binary, const Functions *found, bool wants_second,
                               GArray *sites)
{
    g_autoptr(GHashTable) covered = g_hash_table_new(NULL, NULL);
    for (guint i = 0; !found->is_exact && i < found->instances->len; i++) {
        const Instance *instance = found->instances->pdata[i];
        if (!instance->caller)
            g_hash_table_add(covered, GSIZE_TO_POINTER(instance->entry));
    }
    for (guint i = 0; i < found->symbols->len; i++) {
        const BinarySymbol *symbol = found->symbols->pdata[i];
        if (symbol->is_indirect || continues_call(symbol->name) != wants_second ||
            !g_hash_table_add(covered, GSIZE_TO_POINTER(symbol->address)))
            continue;
        Site site = site_at(binary, symbol->address);
        Dwarf_Die *function = site.scopes ? &g_array_index(site.scopes, Dwarf_Die, 0) : NULL;
        site.function = symbol_source_name(units_of(binary), symbol->name);
        if (function && dwarf_hasattr(function, DW_AT_trampoline) && sites->len)
            site_clear(&site);
        else
            g_array_append_val(sites, site);
    }
}

/* Second entries serve only where the compiler has left no others. */
static bool find_entries(Binary *binary, const Functions *found, const char *name, GArray *sites,
                         GError **error)
{
    for (int wants_second = 0; wants_second < 2 && !sites->len; wants_second++) {
        for (guint i = 0; !found->is_exact && i < found->instances->len; i++) {
            if (is_second_entry(found->instances->pdata[i]) == wants_second)
                add_entries(found->instances->pdata[i], sites);
        }
        add_symbol_entries(binary, found, wants_second, sites);
    }
    for (guint i = 0; !strpbrk(name, "*?") && i < found->symbols->len; i++) {
        if (((const BinarySymbol *)found->symbols->pdata[i])->is_indirect)
            return error_set(
                error,
                "'%s' only chooses among several versions when the program is loaded; probe those, "
                "which --funcs --filter '*%s*' lists",
                name, name);
    }
    return sites->len || error_set(error, "the compiler has left no code of '%s'", name);
}

/* The kernel checks its own code, but not a program's. */
static bool check_boundary(Binary *binary, uint64_t address, GError **error)
{
    Instructions *code = units_code(units_of(binary));
    Extent extent;
    if (binary->kind != BINARY_USER && (!code || !instructions_extent(code, address, &extent)))
        return true;
    if (!code)
        return error_set(
            error,
            "sonde cannot tell where this CPU's instructions start; probe a function or a line");
    return instructions_check_boundary(code, address, error);
}

static bool add_address(Binary *binary, uint64_t address, GArray *sites, GError **error)
{
    if (!starts_function(binary, address) && !check_boundary(binary, address, error))
        return false;
    Site site = site_at(binary, address);
    g_array_append_val(sites, site);
    return true;
}

/* Clones and inlined copies have other code, so an offset counts in the function itself. */
static bool find_offset(Binary *binary, const GArray *entries, const ProbePlace *place,
                        GArray *sites, GError **error)
{
    uint64_t entry = 0;
    for (guint i = 0; i < entries->len; i++) {
        const Site *site = &g_array_index(entries, Site, i);
        if (site->is_entry && entry && site->address != entry)
            return error_set(error,
                             "'%s' has several copies, whose offsets differ; give the symbol that "
                             "--funcs lists, or an address",
                             place->function);
        entry = site->is_entry ? site->address : entry;
    }
    if (!entry)
        return error_set(
            error, "'%s' is always inlined, so it has no offsets; give a line, as -L lists them",
            place->function);
    const BinarySymbol *symbol = binary_function_at(binary, entry);
    if (symbol && symbol->size && place->offset >= symbol->size)
        return error_set(error, "'%s' has only %" PRIu64 " bytes, so +%" PRIu64 " is past its end",
                         place->function, symbol->size, place->offset);
    if (binary_function_at(binary, entry + place->offset) != symbol)
        return error_set(error, "+%" PRIu64 " is past the end of '%s'", place->offset,
                         place->function);
    return add_address(binary, entry + place->offset, sites, error);
}

/* The lines with code on either side of one that has none, in the user's numbering; -1 if none. */
typedef struct {
    int64_t wanted;
    int64_t before;
    int64_t after;
} Neighbours;

static void note_line(Neighbours *neighbours, int64_t line)
{
    if (line < neighbours->wanted)
        neighbours->before = MAX(neighbours->before, line);
    else if (line > neighbours->wanted && (neighbours->after < 0 || line < neighbours->after))
        neighbours->after = line;
}

static bool explain_no_code(const Neighbours *neighbours, const char *name, GError **error)
{
    int64_t before = neighbours->before;
    int64_t after = neighbours->after;
    g_autofree char *start =
        g_strdup_printf("%s:%" PRId64 " has no code", name, neighbours->wanted);
    if (before >= 0 && after >= 0)
        return error_set(error, "%s; the nearest lines that do are %" PRId64 " and %" PRId64, start,
                         before, after);
    if (before >= 0 || after >= 0)
        return error_set(error, "%s; the nearest line that does is %" PRId64, start,
                         MAX(before, after));
    return error_set(error, "%s, nor has any other line of that file", start);
}

/* A declaration's line stands for the entry. `done` is the set of instances that have their sites.
 */
static void add_line(const Statement *statement, GHashTable *done, GArray *sites)
{
    Instance *instance = statement->instance;
    if (!g_hash_table_add(done, instance))
        return;
    if (statement->line != instance->declared.line || statement->path != instance->declared.path)
        statement_add_sites(statement, sites);
    else if (!is_second_entry(instance))
        add_entries(instance, sites);
}

static bool find_function_line(const Functions *found, const ProbePlace *place, GArray *sites,
                               GError **error)
{
    if (!found->instances->len)
        return error_set(error,
                         "'%s' has no debug information, which lines need; build it with -g, or "
                         "install its debug package",
                         place->function);
    Neighbours neighbours = {place->line, 0, -1};
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) statements = g_array_new(FALSE, FALSE, sizeof(Statement));
    const Body *listed = NULL;
    for (guint i = 0; i < found->instances->len; i++) {
        Instance *instance = found->instances->pdata[i];
        Position declared = functions_declaration(found, instance);
        if (instance->body != listed)
            statements_list(instance->body, g_array_set_size(statements, 0));
        listed = instance->body;
        for (guint j = 0; j < statements->len; j++) {
            const Statement *statement = &g_array_index(statements, Statement, j);
            int64_t line = (int64_t)statement->line - declared.line;
            if (statement->instance != instance || statement->path != declared.path)
                continue;
            note_line(&neighbours, line);
            if (line == place->line)
                add_line(statement, done, sites);
        }
    }
    return sites->len || explain_no_code(&neighbours, place->function, error);
}

/* A line that holds a whole lambda, or a function and its caller, means the outer one. */
static bool is_within_line(const Statement *statement)
{
    for (const Instance *level = statement->instance; level->caller; level = level->caller) {
        if (level->called.line == statement->line && level->called.path == statement->path &&
            !instance_is_bogus(level))
            return true;
    }
    return false;
}

static bool find_file_line(Binary *binary, const ProbePlace *place, GArray *sites, GError **error)
{
    g_autoptr(GPtrArray) bodies = bodies_of_file(binary, place->file, error);
    if (!bodies)
        return false;
    Neighbours neighbours = {place->line, -1, -1};
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) statements = g_array_new(FALSE, FALSE, sizeof(Statement));
    for (guint i = 0; i < bodies->len; i++) {
        statements_list(bodies->pdata[i], g_array_set_size(statements, 0));
        statements_list_declarations(bodies->pdata[i], statements);
        statements_keep_file(statements, place->file);
        for (guint j = 0; j < statements->len; j++) {
            const Statement *statement = &g_array_index(statements, Statement, j);
            note_line(&neighbours, statement->line);
            if (statement->line == place->line && !is_within_line(statement))
                add_line(statement, done, sites);
        }
    }
    return sites->len || explain_no_code(&neighbours, place->file, error);
}

static bool find_in_function(Binary *binary, const ProbePlace *place, GArray *sites, GError **error)
{
    g_auto(Functions) found = {0};
    if (!functions_find(&found, binary, place->function, place->file, error))
        return false;
    if (place->kind == PLACE_FUNCTION_LINE && place->line)
        return find_function_line(&found, place, sites, error);
    if (!place->offset)
        return find_entries(binary, &found, place->function, sites, error);
    g_autoptr(GArray) entries = sites_new();
    return find_entries(binary, &found, place->function, entries, error) &&
           find_offset(binary, entries, place, sites, error);
}

static bool add_markers(Binary *binary, const ProbePlace *place, GArray *sites, GError **error)
{
    g_autoptr(GArray) markers = markers_find(binary, place, error);
    for (guint i = 0; markers && i < markers->len; i++) {
        Site site = marker_site(binary, &g_array_index(markers, Marker, i));
        g_array_append_val(sites, site);
    }
    return markers != NULL;
}

static int compare_sites(const void *a, const void *b)
{
    const Site *left = a;
    const Site *right = b;
    if (left->address != right->address)
        return left->address > right->address ? 1 : -1;
    return right->is_entry - left->is_entry;
}

/* The kernel takes one probe of an event at an address. */
static GArray *without_repeats(GArray *sites)
{
    GArray *distinct = sites_new();
    g_array_sort(sites, compare_sites);
    for (guint i = 0; i < sites->len; i++) {
        Site *site = &g_array_index(sites, Site, i);
        if (i == 0 || site->address != site[-1].address) {
            g_array_append_val(distinct, *site);
            site->scopes = NULL;
        }
    }
    return distinct;
}

GArray *sites_find(Binary *binary, const ProbePlace *place, GError **error)
{
    g_autoptr(GArray) sites = sites_new();
    bool found;
    if (place->kind == PLACE_MARKER)
        found = add_markers(binary, place, sites, error);
    else if (place->kind == PLACE_ADDRESS)
        found = add_address(binary, place->offset, sites, error);
    else if (place->kind == PLACE_FILE_LINE)
        found = find_file_line(binary, place, sites, error);
    else
        found = find_in_function(binary, place, sites, error);
    return found ? without_repeats(sites) : NULL;
}
