#include "probe/arrivals.h"

#define NO_STEP G_MAXUINT

/* One instruction. */
typedef struct {
    uint64_t address;
    uint64_t target; /* Of a direct jump, or 0. */
    guint first_row; /* The rows at its address. The one before `end_row` covers it. */
    guint end_row;
    guint mnemonic; /* Hashed. */
    bool falls_through;
    bool is_padding;
    bool is_target;
    bool is_root; /* Control may come here from outside the function, or by a table. */
} Step;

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

static Step *step_at(const GArray *steps, guint position)
{
    return &g_array_index(steps, Step, position);
}

static int compare_step(const void *address, const void *step)
{
    uint64_t wanted = *(const uint64_t *)address;
    uint64_t own = ((const Step *)step)->address;
    return (wanted > own) - (wanted < own);
}

static guint find_step(const GArray *steps, uint64_t address)
{
    const Step *step =
        address ? bsearch(&address, steps->data, steps->len, sizeof *step, compare_step) : NULL;
    return step ? (guint)(step - step_at(steps, 0)) : NO_STEP;
}

static bool falls_through(const Decoded *decoded)
{
    const char *name = decoded->mnemonic;
    if (decoded->flow == FLOW_JUMP)
        return !g_str_has_suffix(name, "jmp") && !g_str_has_suffix(name, "jmpq") &&
               !g_str_equal(name, "b") && !g_str_equal(name, "br");
    return decoded->flow != FLOW_RETURN;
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
            .falls_through = falls_through(&decoded) && at + decoded.size < range->end,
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
        guint target = find_step(steps, step_at(steps, i)->target);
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

/* Empty if the code cannot be read. */
static const GArray *steps_of(Body *body)
{
    if (body->steps)
        return body->steps;
    body->steps = g_array_new(FALSE, FALSE, sizeof(Step));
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
    return body->steps;
}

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
        guint next[] = {step->falls_through ? at + 1 : NO_STEP, find_step(steps, step->target)};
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
}

/* What copies of an instruction have in common. */
static void *likeness(const Flood *flood, const Step *step)
{
    const LineRow *row = &flood->rows[step->end_row - 1];
    return GUINT_TO_POINTER((step->mnemonic * 8191 + row->line) * 8191 + row->column);
}

/* In an unrolled loop, control goes from one copy to the next as it would within a line. Such
 * copies are told by this: every instruction has its like. */
static bool is_unrolled(const Flood *flood)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) repeated = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < flood->steps->len; i++) {
        const Step *step = step_at(flood->steps, i);
        if (source_of(flood, step) && !step->is_padding &&
            !g_hash_table_add(seen, likeness(flood, step)))
            g_hash_table_add(repeated, likeness(flood, step));
    }
    return g_hash_table_size(seen) == g_hash_table_size(repeated);
}

static void add_instructions(const Flood *flood, GArray *arrivals)
{
    const GArray *steps = flood->steps;
    g_autoptr(GHashTable) heads = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < steps->len; i++) {
        const Step *step = step_at(steps, i);
        if (source_of(flood, step) && (flood->reached[i] & FROM_ELSEWHERE)) {
            add_arrival(arrivals, step->address, &flood->rows[step->end_row - 1]);
            g_hash_table_add(heads, likeness(flood, step));
        }
    }
    for (guint i = is_unrolled(flood) ? 1 : steps->len; i < steps->len; i++) {
        const Step *step = step_at(steps, i);
        if (source_of(flood, step) && flood->reached[i] == FROM_WITHIN &&
            step->first_row < step->end_row && g_hash_table_contains(heads, likeness(flood, step)))
            add_arrival(arrivals, step->address, &flood->rows[step->end_row - 1]);
    }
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
