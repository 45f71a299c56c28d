#include "query/listing_rows.h"

enum {
    LONGEST_FILLED_GAP = 30, /* In lines. */
};

static void add_row(GArray *rows, RowKind kind, const ListingLine *line,
                    const ListingInstruction *instruction)
{
    ListingRow row = {kind, line ? line->number : 0, line, instruction};
    g_array_append_val(rows, row);
}

static bool same_scope(const ListingLine *a, const ListingLine *b)
{
    return a->caller == b->caller && a->function == b->function && a->text == b->text;
}

/* `line` or the caller of it that is at this depth; NULL if it is not so deep. */
static const ListingLine *at_depth(const ListingLine *line, uint32_t depth)
{
    while (line && line->depth > depth)
        line = line->caller;
    return line && line->depth == depth ? line : NULL;
}

/* The rows that lead from the line of one instruction to that of the next. */
static void add_way(GArray *rows, const ListingLine *from, const ListingLine *to, bool *shown)
{
    for (uint32_t depth = 0; depth <= to->depth; depth++) {
        const ListingLine *line = at_depth(to, depth);
        const ListingLine *before = at_depth(from, depth);
        if (line == before && line != to)
            continue;
        if (!before || !same_scope(before, line))
            add_row(rows, ROW_HEADING, line, NULL);
        add_row(rows, shown[line->index] ? ROW_REPEAT : ROW_LINE, line, NULL);
        shown[line->index] = true;
    }
}

static void add_in_code_order(GArray *rows, const Listing *listing, bool with_lines)
{
    g_autofree bool *shown = g_new0(bool, listing->lines->len + 1);
    const ListingLine *line = NULL;
    for (uint32_t i = 0; i < listing->instruction_count; i++) {
        const ListingInstruction *next = &listing->instructions[i];
        if (next->part != (i ? next[-1].part : listing->routine->symbol)) {
            add_row(rows, ROW_PART, NULL, next);
            line = NULL;
        } else if (i && next[-1].code.offset + next[-1].code.size != next->code.offset) {
            add_row(rows, ROW_GAP, NULL, NULL);
        }
        if (with_lines && next->line && next->line != line) {
            add_way(rows, line, next->line, shown);
            line = next->line;
        }
        add_row(rows, ROW_INSTRUCTION, next->line, next);
    }
}

/* Lines of one caller stay together; then those of a function, of a file, and by number. */
static int compare_lines(const void *left, const void *right)
{
    const ListingLine *a = *(ListingLine *const *)left;
    const ListingLine *b = *(ListingLine *const *)right;
    if (a->caller != b->caller)
        return !a->caller || (b->caller && a->caller->index < b->caller->index) ? -1 : 1;
    int order = strcmp(a->function, b->function);
    order = order ? order : g_strcmp0(a->file, b->file);
    return order ? order : (a->number > b->number) - (a->number < b->number);
}

static void fill_gap(GArray *rows, const ListingLine *before, const ListingLine *line)
{
    if (line->number - before->number <= 1 || !before->number || !listing_line_text(line))
        return;
    if (line->number - before->number > LONGEST_FILLED_GAP) {
        add_row(rows, ROW_GAP, line, NULL);
        return;
    }
    for (uint32_t number = before->number + 1; number < line->number; number++)
        g_array_append_vals(rows, &(ListingRow){ROW_CONTEXT, number, line}, 1);
}

static bool is_worth_opening(const Listing *listing, const ListingLine *line)
{
    bool has_cost = listing->selections->count == 0;
    for (uint32_t i = 0; i < listing->selections->count; i++)
        has_cost |= line->costs.total[i].samples > 0;
    return has_cost;
}

typedef struct {
    const Listing *listing;
    GPtrArray *sorted;
    uint32_t *first_callee; /* By a line's index: a position in `sorted`, or 0 for none. */
} TextOrder;

static void add_callees(GArray *rows, const TextOrder *order, uint32_t first)
{
    ListingLine **lines = (ListingLine **)order->sorted->pdata;
    for (uint32_t i = first; i < order->sorted->len && lines[i]->caller == lines[first]->caller;
         i++) {
        if (i > first && same_scope(lines[i - 1], lines[i]))
            fill_gap(rows, lines[i - 1], lines[i]);
        else
            add_row(rows, ROW_HEADING, lines[i], NULL);
        add_row(rows, ROW_LINE, lines[i], NULL);
        if (order->first_callee[lines[i]->index] && is_worth_opening(order->listing, lines[i]))
            add_callees(rows, order, order->first_callee[lines[i]->index]);
    }
}

static void add_in_text_order(GArray *rows, const Listing *listing)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_copy(listing->lines, NULL, NULL);
    g_ptr_array_sort(sorted, compare_lines);
    g_autofree uint32_t *first_callee = g_new0(uint32_t, sorted->len);
    for (uint32_t i = sorted->len; i-- > 0;) {
        const ListingLine *line = sorted->pdata[i];
        if (line->caller)
            first_callee[line->caller->index] = i;
    }
    add_callees(rows, &(TextOrder){listing, sorted, first_callee}, 0);
}

GArray *listing_rows(const Listing *listing, ListingMode mode)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(ListingRow));
    if (mode == LISTING_SOURCE && listing->lines->len)
        add_in_text_order(rows, listing);
    else
        add_in_code_order(rows, listing, mode == LISTING_BOTH);
    return rows;
}
