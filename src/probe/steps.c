#include "probe/steps.h"

static int compare_step(const void *address, const void *step)
{
    uint64_t wanted = *(const uint64_t *)address;
    uint64_t own = ((const Step *)step)->address;
    return (wanted > own) - (wanted < own);
}

guint steps_find(const GArray *steps, uint64_t address)
{
    const Step *step =
        address ? bsearch(&address, steps->data, steps->len, sizeof *step, compare_step) : NULL;
    return step ? (guint)(step - step_at(steps, 0)) : NO_STEP;
}

static bool has_effect(const Decoded *decoded)
{
    return decoded->flow == FLOW_CALL || g_str_has_prefix(decoded->mnemonic, "st") ||
           (strstr(decoded->mnemonic, "mov") && g_str_has_suffix(decoded->operands, ")"));
}

/* Returns whether there is an indirect jump. */
static bool add_steps(Body *body, Instructions *code, const Range *range)
{
    bool has_table = false;
    for (uint64_t at = range->start; at < range->end;) {
        Decoded decoded = instructions_decode(code, at);
        Step step = {
            .address = at,
            .target = decoded.flow == FLOW_JUMP && decoded.has_target ? decoded.address : 0,
            .first_row = line_rows_search(body->rows, at),
            .end_row = line_rows_search(body->rows, at + 1),
            .mnemonic = g_str_hash(decoded.mnemonic),
            .falls_through = instruction_falls_through(&decoded) && at + decoded.size < range->end,
            .has_effect = has_effect(&decoded),
            .is_padding = strstr(decoded.mnemonic, "nop") || g_str_equal(decoded.mnemonic, "int3"),
        };
        g_array_append_val(body->steps, step);
        has_table |= decoded.flow == FLOW_JUMP && !decoded.has_target;
        at += decoded.size;
    }
    return has_table;
}

/* Without a table, code that nothing leads to handles exceptions, and continues what was begun. */
static void find_roots(const GArray *steps, uint64_t entry, bool has_table)
{
    for (guint i = 0; i < steps->len; i++) {
        guint target = steps_find(steps, step_at(steps, i)->target);
        if (target != NO_STEP)
            step_at(steps, target)->is_target = true;
    }
    bool is_led_to = false;
    for (guint i = 0; i < steps->len; i++) {
        Step *step = step_at(steps, i);
        is_led_to |= step->is_target;
        step->is_root = step->address == entry || (has_table && !is_led_to && !step->is_padding);
        is_led_to = (is_led_to || step->is_root || !step->is_padding) && step->falls_through;
    }
}

static bool is_copy(Body *body, const LineRow *row, const LineRow *other)
{
    return row->is_statement && row->line == other->line && row->column == other->column &&
           row->file == other->file && body_row_owner(body, row) == body_row_owner(body, other);
}

/* The line table does not show labels. But where a jump follows a copy of one of its target's
 * markers, the label must lie after that marker. */
static void find_landings(Body *body)
{
    const LineRow *rows = (const LineRow *)body->rows->data;
    const LineRow *last = NULL;
    for (guint i = 0; i < body->steps->len; i++) {
        Step *step = step_at(body->steps, i);
        for (guint row = step->first_row; row < step->end_row; row++)
            last = rows[row].is_statement ? &rows[row] : last;
        guint position = last ? steps_find(body->steps, step->target) : NO_STEP;
        if (position == NO_STEP || !position || !step_at(body->steps, position - 1)->falls_through)
            continue;
        const Step *target = step_at(body->steps, position);
        for (guint row = target->first_row; row < target->end_row; row++) {
            if (&rows[row] != last && is_copy(body, &rows[row], last))
                step->landing_row = row + 1;
        }
    }
}

const GArray *steps_of(Body *body)
{
    if (body->steps)
        return body->steps;
    body->steps = g_array_new(FALSE, FALSE, sizeof(Step));
    body_rows(body);
    Units *units = body->unit->units;
    Instructions *code = units_code(units);
    bool has_table = units->binary->kind != BINARY_USER; /* The kernel patches jumps in. */
    for (size_t i = 0; code && i < body->ranges.count; i++) {
        const Range *range = &body->ranges.ranges[i];
        Extent extent;
        if (range->value)
            continue;
        if (!instructions_extent(code, range->start, &extent) ||
            !instructions_extent(code, range->end - 1, &extent))
            return g_array_set_size(body->steps, 0);
        has_table |= add_steps(body, code, range);
    }
    find_roots(body->steps, ((const Instance *)body->instances->pdata[0])->entry, has_table);
    if (body->has_markers)
        find_landings(body);
    return body->steps;
}
