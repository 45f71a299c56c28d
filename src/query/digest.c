#include "query/digest.h"

#include "query/call_tree.h"

enum {
    CANDIDATE_LIMIT = 255, /* The functions that compete for `by_total`. A rank fits in a byte. */
    SAME_COST_PERCENT = 95,
    MIN_PERCENT = 2, /* Of a function or a step of the path that is worth a line. */
};

static bool is_start_up(const Function *function)
{
    static const char *const names[] = {
        "_start",
        "__libc_start_main",
        "__libc_start_main_impl",
        "__libc_start_call_main",
        "clone",
        "__clone",
        "libc_start_main_stage2",
        "start_thread",
        "clone3",
        "__clone3",
        "__GI___clone3",
        "__GI___clone",
        "thread_start",
        NULL,
    };
    return g_strv_contains(names, function->name);
}

static const Function *function_of(const Grouping *grouping, const Row *row)
{
    return grouping->selection->catalog->places[row->place].function;
}

static void add_function(GArray *list, const Grouping *grouping, const Row *row)
{
    DigestFunction entry = {function_of(grouping, row), row->self, row->total};
    g_array_append_val(list, entry);
}

static void list_commands(Digest *digest, const Catalog *catalog, Query query)
{
    query.keys = (Keys){1, {DIMENSION_COMMAND}};
    g_autoptr(Selection) selection = selection_new(catalog, &query);
    g_autoptr(Grouping) grouping = grouping_new(selection, false);
    grouping_sort(grouping, RANK_BY_SELF);
    for (uint32_t rank = 0; rank < grouping->ranked->len; rank++) {
        const Row *row = grouping_row(grouping, rank);
        DigestCommand command = {grouping_value(grouping, row, DIMENSION_COMMAND)->text, row->self};
        g_array_append_val(digest->commands, command);
    }
}

static void list_by_self(Digest *digest, Grouping *grouping, uint32_t rows)
{
    grouping_sort(grouping, RANK_BY_SELF);
    for (uint32_t rank = 0; rank < MIN(rows, grouping->ranked->len); rank++) {
        if (grouping_row(grouping, rank)->self.samples)
            add_function(digest->by_self, grouping, grouping_row(grouping, rank));
    }
}

typedef struct {
    const Row *row;
    /* A twin is a direct caller or callee that is on nearly the same samples. */
    bool has_twin_caller;
    bool has_twin_callee;
} Candidate;

typedef struct {
    uint64_t period;
    uint32_t last_path; /* Plus one. */
} Call;

/* The cost of each direct call between candidates, by caller and callee. Other functions share the
 * last row and column. */
static Call *sum_calls(const Grouping *grouping, const Candidate *candidates, uint32_t count)
{
    const Selection *selection = grouping->selection;
    uint32_t class_count = classes_count(grouping->place_classes);
    g_autofree uint8_t *rank_of_class = g_malloc(class_count);
    memset(rank_of_class, (int)count, class_count);
    for (uint32_t rank = 0; rank < count; rank++)
        rank_of_class[candidates[rank].row->place_class] = (uint8_t)rank;

    Call *calls = g_new0(Call, (size_t)(count + 1) * (count + 1));
    for (uint32_t index = 0; index < selection->path_count; index++) {
        const Path *path = &selection->paths[index];
        uint32_t caller = count;
        for (uint32_t i = 0; i < path->length; i++) {
            uint32_t callee = rank_of_class[grouping->class_of_place[path->places[i]]];
            Call *call = &calls[caller * (count + 1) + callee];
            call->period += call->last_path == index + 1 ? 0 : path->cost.period;
            call->last_path = index + 1;
            caller = callee;
        }
    }
    return calls;
}

static void find_twins(const Grouping *grouping, Candidate *candidates, uint32_t count)
{
    g_autofree Call *calls = sum_calls(grouping, candidates, count);
    for (uint32_t caller = 0; caller < count; caller++) {
        for (uint32_t callee = 0; callee < count; callee++) {
            Cost call = {calls[caller * (count + 1) + callee].period};
            Cost dearer = candidates[MIN(caller, callee)].row->total;
            if (caller != callee && cost_percent(call, dearer) >= SAME_COST_PERCENT) {
                candidates[caller].has_twin_callee = true;
                candidates[callee].has_twin_caller = true;
            }
        }
    }
}

static bool is_go_between(const Grouping *grouping, const Candidate *candidate)
{
    return candidate->has_twin_caller &&
           (candidate->has_twin_callee || function_of(grouping, candidate->row)->inlined);
}

static void list_by_total(Digest *digest, Grouping *grouping, uint32_t rows)
{
    grouping_sort(grouping, RANK_BY_TOTAL_CALLERS_FIRST);
    Candidate candidates[CANDIDATE_LIMIT];
    uint32_t count = 0;
    for (uint32_t rank = 0; rank < grouping->ranked->len && count < CANDIDATE_LIMIT; rank++) {
        const Row *row = grouping_row(grouping, rank);
        const Function *function = function_of(grouping, row);
        if (function->kind != FRAME_TRUNCATED && !is_start_up(function))
            candidates[count++] = (Candidate){row};
    }
    if (count == 0)
        return;
    find_twins(grouping, candidates, count);

    /* A go-between does not make way for a function that hardly costs anything. */
    uint32_t spare = rows;
    for (uint32_t rank = 0; rank < count && spare; rank++)
        spare -= !is_go_between(grouping, &candidates[rank]) &&
                 cost_percent(candidates[rank].row->total, digest->total) >= MIN_PERCENT;
    for (uint32_t rank = 0; rank < count && digest->by_total->len < rows; rank++) {
        if (is_go_between(grouping, &candidates[rank])) {
            if (spare == 0)
                continue;
            spare--;
        }
        add_function(digest->by_total, grouping, candidates[rank].row);
    }
}

static void add_step(GArray *path, const Function *function, Cost cost)
{
    DigestStep *last = path->len ? &g_array_index(path, DigestStep, path->len - 1) : NULL;
    if (last && last->function == function)
        *last = (DigestStep){function, last->repeats + 1, cost};
    else if (last || !is_start_up(function))
        g_array_append_vals(path, &(DigestStep){function, 1, cost}, 1);
}

/* The path ends where a function spends more in itself than in any one callee. */
static void follow_hottest_path(Digest *digest, const Selection *selection)
{
    g_autoptr(CallTree) tree = call_tree_of_paths(selection, &(Pruning){.max_children = 1});
    const CallNode *node = call_tree_node(tree, CALL_TREE_ROOT);
    while (node->child_count) {
        const CallNode *child = call_tree_node(tree, node->first_child);
        bool is_minor = child->total.period < node->own.period ||
                        cost_percent(child->total, digest->total) < MIN_PERCENT;
        if (is_minor && digest->path->len)
            break;
        for (uint32_t i = 0; i < child->length; i++)
            add_step(digest->path, selection->catalog->places[child->places[i]].function,
                     child->total);
        node = child;
    }
}

Digest *digest_new(const Catalog *catalog, const Metric *metric, const Lens *lens, uint32_t rows)
{
    Digest *digest = g_new0(Digest, 1);
    digest->commands = g_array_new(FALSE, FALSE, sizeof(DigestCommand));
    digest->by_self = g_array_new(FALSE, FALSE, sizeof(DigestFunction));
    digest->by_total = g_array_new(FALSE, FALSE, sizeof(DigestFunction));
    digest->path = g_array_new(FALSE, FALSE, sizeof(DigestStep));
    Query query = {metric, {1, {DIMENSION_FUNCTION}}, PATH_FROM_ROOT, *lens};
    list_commands(digest, catalog, query);

    g_autoptr(Selection) selection = selection_new(catalog, &query);
    g_autoptr(Grouping) grouping = grouping_new(selection, true);
    digest->total = selection->total;
    digest->kept = selection->kept;
    digest->whole = selection->whole;
    list_by_self(digest, grouping, rows);
    list_by_total(digest, grouping, rows);
    follow_hottest_path(digest, selection);
    return digest;
}

void digest_free(Digest *digest)
{
    g_array_unref(digest->commands);
    g_array_unref(digest->by_self);
    g_array_unref(digest->by_total);
    g_array_unref(digest->path);
    g_free(digest);
}
