/* A summary's lists of functions, and its call path. */
#include "views/text/shorten.h"
#include "views/text/summary_parts.h"

#define CALLS " > "

enum {
    PATH_LINES = 6,
    PATH_SAME_PERCENT = 90, /* Steps share a line while they keep this much of its cost. */
    SHARES_WIDTH = 18,
    MAX_OBJECT_WIDTH = 24,
};

typedef struct {
    size_t name;
    size_t object;
} Widths;

/* Both lists get the same columns. */
static Widths measure_columns(const Summary *summary)
{
    const GArray *lists[] = {summary->digest->by_self, summary->digest->by_total};
    size_t names = strlen("Top functions by total cost");
    size_t objects = strlen("Object");
    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
        for (uint32_t i = 0; i < lists[list]->len; i++) {
            const Function *function = g_array_index(lists[list], DigestFunction, i).function;
            g_autofree char *name = printable(function->name);
            g_autofree char *object = printable(function_object_name(function));
            names =
                MAX(names, printable_width(name) + (function->inlined ? strlen(INLINED_MARK) : 0));
            objects = MAX(objects, printable_width(object));
        }
    }
    size_t room = summary->width - SHARES_WIDTH - 2;
    objects = MIN(objects, MIN(MAX_OBJECT_WIDTH, room / 3));
    return (Widths){MIN(names, room - objects), objects};
}

static void print_share(const Summary *summary, Cost cost, bool is_aside)
{
    if (is_aside)
        summary_set_style(summary, SUMMARY_DIM);
    output_format(summary->output, "%7.1f%%", cost_percent(cost, summary->digest->total));
    if (is_aside)
        summary_set_style(summary, SUMMARY_PLAIN);
}

static void add_link(const Summary *summary, const Function *function)
{
    if (summary->links)
        g_array_append_vals(summary->links, &(SummaryLink){summary->output->buffer->len, function},
                            1);
}

static void print_function(const Summary *summary, Widths widths, const DigestFunction *entry,
                           bool by_total)
{
    const Function *function = entry->function;
    add_link(summary, function);
    print_share(summary, entry->self, by_total);
    if (summary->metric->has_stacks)
        print_share(summary, entry->total, !by_total);

    const char *mark = function->inlined ? INLINED_MARK : "";
    g_autofree char *name = shorten_function(function->name, widths.name - strlen(mark));
    g_autofree char *object = shorten_text(function_object_name(function), widths.object);
    output_format(summary->output, "  %s%s", name, mark);
    output_repeat(summary->output, ' ', widths.name - printable_width(name) - strlen(mark) + 2);
    summary_print_styled(summary, SUMMARY_DIM, object, 0);
    output_text(summary->output, "\n");
}

static void print_functions(const Summary *summary, Widths widths, const GArray *list,
                            bool by_total)
{
    const char *title = by_total ? "Top functions by total cost" : "Top functions by self cost";
    if (strlen(title) > widths.name)
        title = strstr(title, "by");
    g_autofree char *heading =
        g_strdup_printf("    Self%s  %-*s  Object", summary->metric->has_stacks ? "   Total" : "",
                        (int)widths.name, title);
    output_text(summary->output, "\n");
    summary_print_styled(summary, SUMMARY_BOLD, heading, 0);
    output_text(summary->output, "\n");
    for (uint32_t i = 0; i < list->len; i++)
        print_function(summary, widths, &g_array_index(list, DigestFunction, i), by_total);
}

static char *step_text(const DigestStep *step, size_t width)
{
    g_autoptr(GString) marks = g_string_new(step->function->inlined ? INLINED_MARK : "");
    if (step->repeats > 1)
        g_string_append_printf(marks, " (x%u)", step->repeats);
    g_autofree char *name = shorten_function(step->function->name, width - MIN(width, marks->len));
    return g_strconcat(name, marks->str, NULL);
}

/* The first step, and as many of the last ones as fit. */
static char *join_steps(const DigestStep *steps, uint32_t count, size_t width)
{
    if (count == 1)
        return step_text(steps, width);
    const char *gap = CALLS "...";
    size_t share = (width - strlen(gap) - strlen(CALLS)) / 2;
    g_autofree char *first = step_text(steps, share);
    g_autoptr(GString) rest = g_string_new(NULL);
    uint32_t next = count - 1;
    for (; next > 0; next--) {
        g_autofree char *step = step_text(&steps[next], share);
        size_t needed = printable_width(first) + (next > 1 ? strlen(gap) : 0) + strlen(CALLS) +
                        printable_width(step) + printable_width(rest->str);
        if (needed > width)
            break;
        g_string_prepend(g_string_prepend(rest, step), CALLS);
    }
    return g_strconcat(first, next > 0 ? gap : "", rest->str, NULL);
}

/* Starts a line wherever the cost has fallen below `keep_percent` of that at the last start. */
static uint32_t break_path(const GArray *path, double keep_percent, uint32_t *starts)
{
    const DigestStep *steps = (const DigestStep *)path->data;
    uint32_t count = 0;
    for (uint32_t i = 0; i < path->len; i++) {
        if (i > 0 && cost_percent(steps[i].cost, steps[starts[count - 1]].cost) >= keep_percent)
            continue;
        if (count == PATH_LINES)
            return 0;
        starts[count++] = i;
    }
    starts[count] = path->len;
    return count;
}

void summary_print_path(const Summary *summary, const char *heading)
{
    const GArray *path = summary->digest->path;
    if (path->len == 0)
        return;
    uint32_t starts[PATH_LINES + 1];
    uint32_t count = 0;
    for (int keep = PATH_SAME_PERCENT; count == 0; keep -= 5)
        count = break_path(path, keep, starts);

    output_text(summary->output, "\n");
    summary_print_styled(summary, SUMMARY_BOLD, heading, 0);
    output_text(summary->output, "\n");
    for (uint32_t line = 0; line < count; line++) {
        const DigestStep *steps = &g_array_index(path, DigestStep, starts[line]);
        uint32_t length = starts[line + 1] - starts[line];
        const char *lead = line ? "  > " : "  ";
        g_autofree char *text =
            join_steps(steps, length, summary->width - SHARES_WIDTH / 2 - strlen(lead));
        add_link(summary, steps[length - 1].function);
        print_share(summary, steps[length - 1].cost, false);
        output_format(summary->output, "%s%s\n", lead, text);
    }
}

void summary_print_costs(const Summary *summary)
{
    Widths widths = measure_columns(summary);
    print_functions(summary, widths, summary->digest->by_self, false);
    if (summary->metric->has_stacks) {
        print_functions(summary, widths, summary->digest->by_total, true);
        summary_print_path(summary, "   Total  Hottest call path");
    }
}
