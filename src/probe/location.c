#include "probe/location.h"

#include "probe/convention.h"
#include "probe/evaluate.h"
#include "probe/scope.h"
#include "probe/types.h"

enum {
    LINES_TEXT_LIMIT = 60,
    HOME_AREA_SIZE = 32, /* Under ms_abi, callers leave room for the four registers. */
};

static bool is_static(const Piece *piece)
{
    return piece->kind == PIECE_MEMORY && piece->operand.base == BASE_IMAGE;
}

static bool in_register(const Piece *piece)
{
    return piece->kind == PIECE_VALUE && piece->operand.base == BASE_REGISTER &&
           !piece->operand.load_count && !piece->operand.addend;
}

/* Whether a location that is said to hold everywhere is one that the prologue has to fill. */
static bool needs_prologue(const Viewpoint *view, const Piece *piece)
{
    if (in_register(piece))
        return convention_preserves(view->binary->cpu, piece->operand.number);
    return piece->kind == PIECE_NO_FRAME ||
           (piece->kind == PIECE_MEMORY && piece->operand.base == BASE_REGISTER);
}

/* A compiler may call a function of its own in any way, and drop its parameters. It has not if
 * DWARF has a place for each, and all that are in registers are where the convention puts them. */
static bool follows_convention(const Viewpoint *view)
{
    const BinarySymbol *symbol = binary_function_at(view->binary, view->entry);
    if (symbol && strchr(symbol->name, '.'))
        return false;
    if (die_flag(view->function, DW_AT_external) && !die_flag(view->function, DW_AT_inline))
        return true;
    FOREACH_CHILD(parameter, view->function) {
        const char *name = dwarf_diename(&parameter);
        Expression expression;
        if (dwarf_tag(&parameter) != DW_TAG_formal_parameter)
            continue;
        if (!dwarf_hasattr(&parameter, DW_AT_location))
            return false;
        if (!name || !expression_find(view, &parameter, DW_AT_location, &expression))
            continue;
        Piece stated = expression_evaluate_at(view, &expression).pieces[0];
        Piece usual = convention_parameter(view->binary->cpu, view->function, name).pieces[0];
        if (in_register(&stated) && !needs_prologue(view, &stated) &&
            (!in_register(&usual) || usual.operand.number != stated.operand.number))
            return false;
    }
    return true;
}

/* How far into the caller's frame the piece lies; negative if it is elsewhere. */
static int64_t offset_in_callers_frame(const Viewpoint *view, const Piece *piece)
{
    Operand top;
    if (piece->kind != PIECE_MEMORY || piece->operand.base != BASE_REGISTER ||
        piece->operand.load_count || !viewpoint_frame_address(view, &top) || top.load_count ||
        piece->operand.number != top.number)
        return -1;
    return (int64_t)((uint64_t)piece->operand.addend - (uint64_t)top.addend);
}

/* gcc does not say that a function is ms_abi. It shows where a scalar that would come in a register
 * lies in the caller's frame, having been stored there by the prologue. */
static bool uses_home_area(const Viewpoint *view)
{
    const Cpu *cpu = view->binary->cpu;
    if (!cpu || cpu->elf_machine != EM_X86_64)
        return false;
    FOREACH_CHILD(parameter, view->function) {
        const char *name = dwarf_diename(&parameter);
        Dwarf_Die type;
        Expression expression;
        if (dwarf_tag(&parameter) != DW_TAG_formal_parameter || !name ||
            !type_of(&parameter, &type) || type_is_record(&type) ||
            !expression_find(view, &parameter, DW_AT_location, &expression))
            continue;
        Piece stated = expression_evaluate_at(view, &expression).pieces[0];
        if ((uint64_t)offset_in_callers_frame(view, &stated) >= HOME_AREA_SIZE)
            continue;
        PieceKind usual = convention_parameter(cpu, view->function, name).pieces[0].kind;
        if (usual == PIECE_VALUE || usual == PIECE_VECTOR)
            return true;
    }
    return false;
}

static Storage before_prologue(const Viewpoint *view, Dwarf_Die *variable, const Storage *stated)
{
    const char *name = dwarf_diename(variable);
    if (dwarf_tag(variable) != DW_TAG_formal_parameter || view->site->is_inlined || !name)
        return storage_lacking(PIECE_UNSET);
    int64_t offset = stated->count == 1 ? offset_in_callers_frame(view, &stated->pieces[0]) : -1;
    if (offset < HOME_AREA_SIZE && uses_home_area(view))
        return storage_lacking(PIECE_UNKNOWN_CONVENTION);
    if (offset >= 0)
        return *stated;
    if (view->site->address != view->entry)
        return storage_lacking(PIECE_UNSET);
    if (!follows_convention(view))
        return storage_lacking(PIECE_UNKNOWN_CONVENTION);
    return convention_parameter(view->binary->cpu, view->function, name);
}

/* clang's list may have a parameter, or part of one, only after the prologue. Of several registers,
 * some may be unused, and then callers need not fill them. */
static Storage fill_gaps(const Viewpoint *view, Dwarf_Die *variable, Storage stated)
{
    bool has_gap = false;
    for (unsigned i = 0; i < stated.count; i++)
        has_gap |= stated.pieces[i].kind == PIECE_ABSENT || stated.pieces[i].kind == PIECE_COMPUTED;
    if (!has_gap || view->site->address != view->entry)
        return stated;
    Storage passed = before_prologue(view, variable, &stated);
    return passed.count == 1 && passed.pieces[0].kind <= PIECE_VALUE ? passed : stated;
}

static bool is_per_cpu(const ElfFile *file, const Piece *piece)
{
    const ElfSection *section = elf_file_section(file, ".data..percpu");
    return section && is_static(piece) &&
           (uint64_t)piece->operand.addend - section->header.sh_addr < section->header.sh_size;
}

static const char *symbol_of(Dwarf_Die *variable)
{
    const char *mangled = die_linkage_name(variable);
    return mangled ? mangled : dwarf_diename(variable);
}

Storage location_find(const Viewpoint *view, Dwarf_Die *variable)
{
    Dwarf_Attribute constant;
    Expression expression;
    const char *symbol = die_flag(variable, DW_AT_external) ? symbol_of(variable) : NULL;
    if (!expression_find(view, variable, DW_AT_location, &expression)) {
        if (expression.is_listed)
            return fill_gaps(view, variable, storage_lacking(PIECE_ABSENT));
        if (dwarf_attr_integrate(variable, DW_AT_const_value, &constant))
            return constant_evaluate(&constant);
        return symbol ? inspector_place_global(view->inspector, symbol, NULL)
                      : storage_lacking(PIECE_ABSENT);
    }
    Storage storage = expression_evaluate_at(view, &expression);
    const Piece *first = &storage.pieces[0];
    if (view->binary->kind != BINARY_USER && is_per_cpu(view->binary->dwarf_holder, first))
        return storage_lacking(PIECE_PER_CPU);
    if (symbol && is_static(first) && view->binary->kind == BINARY_USER)
        return inspector_place_global(view->inspector, symbol, &storage);
    if (expression.is_listed)
        return fill_gaps(view, variable, storage);
    if (needs_prologue(view, first) && viewpoint_in_prologue(view))
        return before_prologue(view, variable, &storage);
    return storage;
}

bool storage_is_reachable(const Storage *storage, Dwarf_Die *variable)
{
    Dwarf_Die type;
    bool is_pointer = type_of(variable, &type) && type_is_pointer(&type);
    for (unsigned i = 0; i < storage->count; i++) {
        const Piece *piece = &storage->pieces[i];
        const Operand *operand = &piece->operand;
        bool is_plain = operand->base == BASE_ZERO
                            ? !operand->load_count || !operand->addend
                            : operand->base != BASE_IMAGE && !operand->addend;
        if (piece->kind == PIECE_MEMORY || (piece->kind == PIECE_VALUE && (is_plain || is_pointer)))
            return true;
    }
    return false;
}

static int compare_numbers(const void *first, const void *second)
{
    int a = *(const int *)first;
    int b = *(const int *)second;
    return (a > b) - (a < b);
}

static char *spell_lines(GArray *lines)
{
    g_array_sort(lines, compare_numbers);
    const int *numbers = &g_array_index(lines, int, 0);
    GString *text = g_string_new(NULL);
    for (size_t first = 0, last = 0; first < lines->len; first = ++last) {
        if (text->len > LINES_TEXT_LIMIT) {
            g_string_append_printf(text, ", and more up to %d", numbers[lines->len - 1]);
            break;
        }
        while (last + 1 < lines->len && numbers[last + 1] <= numbers[last] + 1)
            last++;
        g_string_append_printf(text, "%s%d", first ? ", " : "", numbers[first]);
        if (numbers[last] != numbers[first])
            g_string_append_printf(text, "-%d", numbers[last]);
    }
    return g_string_free(text, !text->len);
}

/* Whether a probe on a line gets the variable at each of its sites in the viewpoint's function. */
static bool is_available_on(const Viewpoint *view, Dwarf_Die *variable, int line)
{
    Dwarf_Die *function = &view->scopes[view->own_count - 1];
    ProbePlace place = {
        .kind = PLACE_FILE_LINE, .file = (char *)view->site->file, .line = (uint32_t)line};
    g_autoptr(GArray) sites = sites_find(view->binary, &place, NULL);
    bool found = false;
    for (size_t i = 0; sites && i < sites->len; i++) {
        Viewpoint there = viewpoint_make(view->binary, &g_array_index(sites, Site, i));
        if (!there.own_count || there.scopes[there.own_count - 1].addr != function->addr)
            continue;
        g_autoptr(GArray) locals = scope_locals(&there);
        const ScopeVariable *meant = scope_named(locals, dwarf_diename(variable));
        Storage storage = location_find(&there, variable);
        if (!meant || meant->die.addr != variable->addr ||
            !storage_is_reachable(&storage, variable))
            return false;
        found = true;
    }
    return found;
}

/* The lines that have an instruction in `span` at which the variable can be had. */
static void add_candidates(const Viewpoint *view, Dwarf_Die *variable, Span span, GHashTable *lines)
{
    const GArray *rows = line_table_rows(unit_lines(view->home));
    Site site = *view->site;
    Viewpoint there = *view;
    there.site = &site;
    for (guint i = line_rows_search(rows, span.start); i < rows->len; i++) {
        const LineRow *row = &g_array_index(rows, LineRow, i);
        if (row->address >= span.end)
            return;
        site.address = row->address;
        Storage storage = location_find(&there, variable);
        if (row->line && storage_is_reachable(&storage, variable) &&
            g_strcmp0(unit_path(view->home, row->file), site.file) == 0)
            g_hash_table_add(lines, GUINT_TO_POINTER(row->line));
    }
}

char *location_lines(const Viewpoint *view, Dwarf_Die *variable)
{
    if (!view->home || !view->site->file || !dwarf_hasattr(variable, DW_AT_location))
        return NULL;
    g_autoptr(GArray) spans = g_array_new(false, false, sizeof(Span));
    g_autoptr(GHashTable) candidates = g_hash_table_new(NULL, NULL);
    unit_add_spans(view->home, view->function, spans);
    for (guint i = 0; i < spans->len; i++)
        add_candidates(view, variable, g_array_index(spans, Span, i), candidates);
    g_autoptr(GArray) available = g_array_new(false, false, sizeof(int));
    g_autoptr(GList) lines = g_hash_table_get_keys(candidates);
    for (const GList *each = lines; each; each = each->next) {
        int line = GPOINTER_TO_INT(each->data);
        if (is_available_on(view, variable, line))
            g_array_append_val(available, line);
    }
    return spell_lines(available);
}
