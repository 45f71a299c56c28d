#include "views/text/call_graph.h"

#include "query/call_tree.h"

#include <inttypes.h>

#define MARGIN "            "
#define OPEN_LEVEL "|          "
#define CLOSED_LEVEL "           "

enum {
    LEVEL_WIDTH = sizeof OPEN_LEVEL - 1,
};

static const Keys tree_keys[] = {
    [GRAPH_BY_FUNCTION] = {1, {DIMENSION_FUNCTION}},
    [GRAPH_BY_LINE] = {2, {DIMENSION_FUNCTION, DIMENSION_LINE}},
    [GRAPH_BY_ADDRESS] = {1, {DIMENSION_ADDRESS}},
};

/* A node whose children are being printed. */
typedef struct {
    const CallNode *node;
    Cost whole; /* What their shares are of. */
    Cost rest;  /* What those printed so far leave of it. */
    uint32_t printed;
} Fork;

struct CallGraph {
    const Selection *selection;
    GraphLayout layout;
    const char *separator;
    Pruning pruning;
    CallTree *tree;
    Output *output;
    GString *indent;
    GString *scratch;
    GArray *forks; /* Of Fork: the way down to the node in hand. */
};

Keys call_graph_keys(const GraphLayout *layout)
{
    return tree_keys[layout->key];
}

CallGraph *call_graph_new(Grouping *grouping, uint32_t row_count, const GraphLayout *layout,
                          const char *separator)
{
    const Selection *selection = grouping->selection;
    CallGraph *graph = g_new(CallGraph, 1);
    *graph = (CallGraph){
        .selection = selection,
        .layout = *layout,
        .separator = separator ? separator : ";",
        .tree = call_tree_new(selection, &tree_keys[layout->key]),
        .indent = g_string_new(NULL),
        .scratch = g_string_new(NULL),
        .forks = g_array_new(FALSE, FALSE, sizeof(Fork)),
    };
    double minimum = (double)selection->total.period * (layout->threshold / 100);
    if (layout->style == GRAPH_FRACTAL)
        graph->pruning.min_percent = layout->threshold;
    else
        graph->pruning.min_period = minimum < 0x1p64 ? (uint64_t)minimum : UINT64_MAX;
    grouping_collect_tails(grouping, row_count, graph->pruning.min_period);
    return graph;
}

void call_graph_free(CallGraph *graph)
{
    call_tree_free(graph->tree);
    g_string_free(graph->indent, TRUE);
    g_string_free(graph->scratch, TRUE);
    g_array_unref(graph->forks);
    g_free(graph);
}

static const Place *place_at(const CallGraph *graph, const CallNode *node, uint32_t index)
{
    return &graph->selection->catalog->places[node->places[index]];
}

static void print_name(CallGraph *graph, const Place *place)
{
    Subject alone = {.place = place, .without_object = true};
    output_name(graph->output, dimensions[DIMENSION_FUNCTION].describe(&alone, graph->scratch).text,
                0);
    if (graph->layout.key != GRAPH_BY_FUNCTION && place->function->kind != FRAME_TRUNCATED) {
        Subject subject = {graph->selection->catalog->profile, .place = place};
        const char *line = dimensions[DIMENSION_LINE].describe(&subject, graph->scratch).text;
        bool repeats_name = !place->file && place->function->symbol;
        output_text(graph->output, " ");
        output_name(graph->output, repeats_name ? strrchr(line, '+') : line, 0);
    }
    if (place->function->inlined)
        output_text(graph->output, INLINED_MARK);
}

static void print_value(const CallGraph *graph, Cost cost, Cost whole)
{
    if (graph->layout.value == GRAPH_PERCENT)
        output_format(graph->output, "%.2f%%", cost_percent(cost, whole));
    else
        output_format(graph->output, "%" PRIu64,
                      graph->layout.value == GRAPH_PERIOD ? cost.period : cost.samples);
}

static void print_indent(const CallGraph *graph)
{
    output_bytes(graph->output, graph->indent->str, graph->indent->len);
}

static void print_line(CallGraph *graph, const Place *place)
{
    print_name(graph, place);
    output_text(graph->output, "\n");
}

static bool is_over_limit(const CallGraph *graph, uint32_t printed)
{
    return graph->layout.print_limit && printed >= graph->layout.print_limit;
}

static void enter_fork(CallGraph *graph, const CallNode *node, Cost relative_whole)
{
    Cost whole = graph->layout.style == GRAPH_FRACTAL ? relative_whole : graph->selection->total;
    g_array_append_vals(graph->forks, &(Fork){node, whole, whole}, 1);
}

static void print_branch_start(CallGraph *graph, const Fork *fork, Cost cost, bool is_last)
{
    print_indent(graph);
    output_text(graph->output, is_last ? " --" : "|--");
    print_value(graph, cost, fork->whole);
    output_text(graph->output, "--");
}

/* A fractal's branches add up: a last one stands for all that is not shown. */
static bool has_rest(const CallGraph *graph, const Fork *fork)
{
    return graph->layout.style == GRAPH_FRACTAL && fork->printed && fork->rest.period;
}

static void print_next_branch(CallGraph *graph, Fork *fork)
{
    const CallNode *child = call_tree_node(graph->tree, fork->node->first_child + fork->printed++);
    fork->rest = cost_minus(fork->rest, child->total);
    bool is_last = fork->printed == fork->node->child_count && !has_rest(graph, fork);
    print_indent(graph);
    output_text(graph->output, OPEN_LEVEL "\n");
    print_branch_start(graph, fork, child->total, is_last);
    g_string_append(graph->indent, is_last ? CLOSED_LEVEL : OPEN_LEVEL);
    for (uint32_t i = 0; i < child->length; i++) {
        if (i > 0)
            print_indent(graph);
        print_line(graph, place_at(graph, child, i));
    }
    enter_fork(graph, child, cost_minus(child->total, child->own));
}

static void print_branches(CallGraph *graph, const CallNode *top, Cost whole)
{
    enter_fork(graph, top, whole);
    while (graph->forks->len) {
        Fork *fork = &g_array_index(graph->forks, Fork, graph->forks->len - 1);
        if (fork->printed < fork->node->child_count && !is_over_limit(graph, fork->printed)) {
            print_next_branch(graph, fork);
            continue;
        }
        if (has_rest(graph, fork)) {
            print_branch_start(graph, fork, fork->rest, true);
            output_text(graph->output, "[...]\n");
        }
        g_array_set_size(graph->forks, graph->forks->len - 1);
        g_string_truncate(graph->indent, graph->indent->len - LEVEL_WIDTH);
    }
}

/* The names that all of a row's stacks begin with. Returns whether there were any to print. */
static bool print_trunk(CallGraph *graph, const CallNode *trunk)
{
    /* perf takes the first name to be the row's own when the table starts with functions. */
    bool skips = graph->selection->query.keys.ids[0] == DIMENSION_FUNCTION &&
                 place_at(graph, trunk, 0)->function->kind != FRAME_TRUNCATED;
    uint32_t printed = 0;
    for (uint32_t i = skips; i < trunk->length && !is_over_limit(graph, printed); i++) {
        if (printed++) {
            print_indent(graph);
        } else {
            output_text(graph->output, MARGIN "|\n" MARGIN "---");
            g_string_append(graph->indent, "   ");
        }
        print_line(graph, place_at(graph, trunk, i));
    }
    return printed > 0;
}

static void print_tree(CallGraph *graph)
{
    const CallNode *root = call_tree_node(graph->tree, CALL_TREE_ROOT);
    if (root->child_count == 0)
        return;
    g_string_assign(graph->indent, MARGIN);
    const CallNode *first = call_tree_node(graph->tree, root->first_child);
    bool has_trunk = root->child_count == 1 && first->total.period == root->total.period;
    bool printed_trunk = has_trunk && print_trunk(graph, first);
    const CallNode *top = has_trunk ? first : root;
    print_branches(graph, top, root->total);
    if (printed_trunk || top->child_count)
        output_text(graph->output, "\n");
}

static void print_chain(CallGraph *graph, const CallNode *last)
{
    bool is_flat = graph->layout.style == GRAPH_FLAT;
    output_text(graph->output, is_flat ? CLOSED_LEVEL : "");
    print_value(graph, last->own, graph->selection->total);

    g_autoptr(GPtrArray) upwards = g_ptr_array_new();
    for (const CallNode *node = last; node->length;
         node = call_tree_node(graph->tree, node->parent))
        g_ptr_array_add(upwards, (void *)node);
    const char *between = is_flat ? "\n" MARGIN "    " : graph->separator;
    const char *before = is_flat ? between : " ";
    for (uint32_t level = upwards->len; level-- > 0;) {
        const CallNode *node = g_ptr_array_index(upwards, level);
        for (uint32_t i = 0; i < node->length; i++) {
            output_text(graph->output, before);
            print_name(graph, place_at(graph, node, i));
            before = between;
        }
    }
    output_text(graph->output, is_flat ? "\n\n" : "\n");
}

static int compare_chains(const void *first, const void *second)
{
    return cost_compare((*(const CallNode *const *)first)->own,
                        (*(const CallNode *const *)second)->own);
}

static void print_chains(CallGraph *graph)
{
    g_autoptr(GPtrArray) ends = g_ptr_array_new();
    for (uint32_t i = CALL_TREE_ROOT + 1; i < call_tree_node_count(graph->tree); i++) {
        const CallNode *node = call_tree_node(graph->tree, i);
        if (node->own.samples && node->own.period >= graph->pruning.min_period)
            g_ptr_array_add(ends, (void *)node);
    }
    g_ptr_array_sort(ends, compare_chains);
    for (uint32_t i = 0; i < ends->len && !is_over_limit(graph, i); i++)
        print_chain(graph, g_ptr_array_index(ends, i));
}

void call_graph_print(CallGraph *graph, Output *output, const Row *row)
{
    if (!row->tails)
        return;
    graph->output = output;
    call_tree_build(graph->tree, row->tails, row->tail_count, &graph->pruning);
    if (graph->layout.style == GRAPH_FLAT || graph->layout.style == GRAPH_FOLDED)
        print_chains(graph);
    else
        print_tree(graph);
}
