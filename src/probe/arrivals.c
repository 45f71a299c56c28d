#include "probe/arrivals.h"

#include "probe/steps.h"

enum {
    FROM_ELSEWHERE = 1,
    FROM_WITHIN = 2,
};

typedef struct {
    const GArray *steps;
    const LineRow *rows;
    const uint8_t *roles;
    bool are_markers;
    uint8_t *reached; /* For each step, whence control comes to it. */
} Flood;

/* Whence control comes after the step, if that does not depend on whence it came; else 0. */
static uint8_t source_of(const Flood *flood, const Step *step)
{
    guint first = flood->are_markers ? step->first_row : MAX(step->end_row, 1) - 1;
    for (guint i = step->end_row; i > first; i--) {
        if (flood->roles[i - 1] != ROLE_NONE)
            return flood->roles[i - 1] == ROLE_START ? FROM_WITHIN : FROM_ELSEWHERE;
    }
    return 0;
}

static void flood_run(Flood *flood)
{
    const GArray *steps = flood->steps;
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(guint));
    for (guint i = 0; i < steps->len; i++) {
        const Step *step = step_at(steps, i);
        flood->reached[i] = step->is_root ? FROM_ELSEWHERE : 0;
        if (step->is_root || source_of(flood, step) == FROM_ELSEWHERE)
            g_array_append_val(pending, i);
    }
    while (pending->len) {
        guint at = g_array_index(pending, guint, pending->len - 1);
        g_array_set_size(pending, pending->len - 1);
        const Step *step = step_at(steps, at);
        uint8_t source = source_of(flood, step);
        source = source ? source : flood->reached[at];
        /* A jump that passes over markers is no arrival at them. */
        bool is_followed = !flood->are_markers || !step->landing_row || source == FROM_WITHIN;
        guint next[] = {step->falls_through ? at + 1 : NO_STEP,
                        is_followed ? steps_find(steps, step->target) : NO_STEP};
        for (size_t i = 0; i < G_N_ELEMENTS(next); i++) {
            if (next[i] != NO_STEP && (source & ~flood->reached[next[i]])) {
                flood->reached[next[i]] |= source;
                g_array_append_val(pending, next[i]);
            }
        }
    }
}

static void add_arrival(GArray *arrivals, uint64_t address, const LineRow *row)
{
    g_array_append_val(arrivals, ((Arrival){address, row}));
}

static const Arrival *arrival_at(const GArray *arrivals, uint64_t address)
{
    for (guint i = 0; i < arrivals->len; i++) {
        if (g_array_index(arrivals, Arrival, i).address == address)
            return &g_array_index(arrivals, Arrival, i);
    }
    return NULL;
}

/* Whether every path from an arrival jumps in behind the marker of another. A probe there cannot
 * tell them from the code that falls in, so it counts for both. */
static bool is_counted_later(const Flood *flood, const GArray *arrivals, const Arrival *arrival)
{
    const GArray *steps = flood->steps;
    g_autofree bool *is_seen = g_new0(bool, steps->len);
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(guint));
    guint first = steps_find(steps, arrival->address);
    bool is_counted = false;
    g_array_append_val(pending, first);
    for (guint i = 0; i < pending->len; i++) {
        guint at = g_array_index(pending, guint, i);
        const Step *step = step_at(steps, at);
        guint next[] = {step->falls_through ? at + 1 : NO_STEP, steps_find(steps, step->target)};
        if ((i && arrival_at(arrivals, step->address)) ||
            (next[0] == NO_STEP && next[1] == NO_STEP))
            return false;
        const Arrival *other = step->landing_row ? arrival_at(arrivals, step->target) : NULL;
        if (other && other != arrival && other->row < &flood->rows[step->landing_row]) {
            is_counted = true;
            next[1] = NO_STEP;
        }
        for (size_t j = 0; j < G_N_ELEMENTS(next); j++) {
            if (next[j] != NO_STEP && !is_seen[next[j]]) {
                is_seen[next[j]] = true;
                g_array_append_val(pending, next[j]);
            }
        }
    }
    return is_counted;
}

static void add_markers(const Flood *flood, GArray *arrivals)
{
    for (guint i = 0; i < flood->steps->len; i++) {
        const Step *step = step_at(flood->steps, i);
        bool is_new = flood->reached[i] != FROM_WITHIN;
        for (guint row = step->first_row; row < step->end_row; row++) {
            if (flood->roles[row] == ROLE_START && is_new)
                add_arrival(arrivals, step->address, &flood->rows[row]);
            if (flood->roles[row] != ROLE_NONE)
                is_new = flood->roles[row] == ROLE_BETWEEN;
        }
    }
    g_autoptr(GArray) all = g_array_copy(arrivals);
    for (guint i = all->len; i > 0; i--) {
        if (is_counted_later(flood, all, &g_array_index(all, Arrival, i - 1)))
            g_array_remove_index(arrivals, i - 1);
    }
}

/* What copies of an instruction have in common. */
static void *likeness(const Flood *flood, const Step *step)
{
    const LineRow *row = &flood->rows[step->end_row - 1];
    return GUINT_TO_POINTER((step->mnemonic * 8191 + row->line) * 8191 + row->column);
}

/* How many instructions of the body there are of each likeness. */
static GHashTable *count_likenesses(const Flood *flood)
{
    GHashTable *counts = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < flood->steps->len; i++) {
        const Step *step = step_at(flood->steps, i);
        if (step->end_row) {
            guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, likeness(flood, step)));
            g_hash_table_insert(counts, likeness(flood, step), GUINT_TO_POINTER(count + 1));
        }
    }
    return counts;
}

static bool has_like(const Flood *flood, GHashTable *counts, const Step *step)
{
    return step->is_padding ||
           (step->end_row &&
            GPOINTER_TO_UINT(g_hash_table_lookup(counts, likeness(flood, step))) > 1);
}

/* What a row's instructions lead up to. The others vary between copies, as constants are folded. */
static const Step *last_of_row(const GArray *steps, guint at)
{
    while (at + 1 < steps->len && step_at(steps, at)->falls_through &&
           !step_at(steps, at + 1)->is_padding &&
           step_at(steps, at + 1)->end_row == step_at(steps, at)->end_row)
        at++;
    return step_at(steps, at);
}

/* In an unrolled loop, control goes from one copy to the next as it would within a line. A copy
 * starts as an arrival does, and the code between the copies is repeated too. Besides, either all
 * its instructions have their likes, or what is repeated is a call or a store. */
static void add_unrolled(const Flood *flood, GHashTable *heads, GArray *arrivals)
{
    const GArray *steps = flood->steps;
    g_autoptr(GHashTable) counts = count_likenesses(flood);
    bool is_all_repeated = true;
    for (guint i = 0; i < steps->len; i++)
        is_all_repeated &=
            !source_of(flood, step_at(steps, i)) || has_like(flood, counts, step_at(steps, i));
    guint known = arrivals->len;
    bool is_loop = false;
    for (guint i = 1; i < steps->len; i++) {
        const Step *step = step_at(steps, i);
        if (!source_of(flood, step) || flood->reached[i] != FROM_WITHIN ||
            step->first_row == step->end_row)
            continue;
        const Step *last = last_of_row(steps, i);
        if (g_hash_table_contains(heads, likeness(flood, last)) &&
            (is_all_repeated || (last->has_effect && !source_of(flood, step - 1)))) {
            add_arrival(arrivals, step->address, &flood->rows[step->end_row - 1]);
            is_loop |= has_like(flood, counts, step - 1);
        }
    }
    if (!is_loop)
        g_array_set_size(arrivals, known);
}

static void add_instructions(const Flood *flood, GArray *arrivals)
{
    const GArray *steps = flood->steps;
    g_autoptr(GHashTable) heads = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < steps->len; i++) {
        const Step *step = step_at(steps, i);
        if (source_of(flood, step) && (flood->reached[i] & FROM_ELSEWHERE)) {
            add_arrival(arrivals, step->address, &flood->rows[step->end_row - 1]);
            g_hash_table_add(heads, likeness(flood, last_of_row(steps, i)));
        }
    }
    add_unrolled(flood, heads, arrivals);
}

/* Without the code, control is taken to run straight through. */
static void add_in_order(const GArray *rows, const uint8_t *roles, GArray *arrivals)
{
    bool is_new = true;
    for (guint i = 0; i < rows->len; i++) {
        const LineRow *row = &g_array_index(rows, LineRow, i);
        if (roles[i] == ROLE_START && is_new)
            add_arrival(arrivals, row->address, row);
        if (roles[i] != ROLE_NONE)
            is_new = roles[i] == ROLE_BETWEEN;
    }
}

GArray *arrivals_find(Body *body, const uint8_t *roles, bool are_markers)
{
    const GArray *rows = body_rows(body);
    GArray *arrivals = g_array_new(FALSE, FALSE, sizeof(Arrival));
    guint starts = 0;
    for (guint i = 0; i < rows->len; i++)
        starts += roles[i] == ROLE_START;
    if (starts > (are_markers ? 1 : 0) && steps_of(body)->len) {
        g_autofree uint8_t *reached = g_malloc(body->steps->len);
        Flood flood = {body->steps, (const LineRow *)rows->data, roles, are_markers, reached};
        flood_run(&flood);
        (are_markers ? add_markers : add_instructions)(&flood, arrivals);
    }
    if (!arrivals->len)
        add_in_order(rows, roles, arrivals);
    return arrivals;
}
