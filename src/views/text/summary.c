#include "views/text/summary.h"

#include "query/amount.h"
#include "query/digest.h"
#include "query/fields.h"
#include "query/sections.h"
#include "views/sheet.h"
#include "views/text/shorten.h"

#include <inttypes.h>

#define BOLD SUMMARY_BOLD
#define DIM SUMMARY_DIM
#define YELLOW SUMMARY_YELLOW
#define PLAIN "\033[m"
#define INLINED " (inlined)"
#define CALLS " > "

enum {
    MIN_WIDTH = 50,
    LABEL_WIDTH = 10,
    FUNCTION_ROWS = 8,
    FLAT_FUNCTION_ROWS = 20, /* When there are no stacks to take up the screen. */
    COMMAND_LIMIT = 4,
    FIELD_LIMIT = 12,
    PATH_LINES = 6,
    PATH_SAME_PERCENT = 90, /* Steps share a line while they keep this much of its cost. */
    SHARES_WIDTH = 18,
    MAX_OBJECT_WIDTH = 24,
};

typedef struct {
    Output *output;
    size_t width;
    bool colour;
    const Catalog *catalog;
    Recording *recording;
    const Metric *metric;
    const Lens *lens;
    const Digest *digest;
    GArray *links;
    size_t name_width;
    size_t object_width;
} Summary;

static void set_style(const Summary *summary, const char *style)
{
    if (summary->colour)
        output_text(summary->output, style);
}

static void print_styled(const Summary *summary, const char *style, const char *text, int width)
{
    set_style(summary, style);
    output_name(summary->output, text, width);
    set_style(summary, PLAIN);
}

/* A label and its text, which wraps at spaces. */
static void print_item(const Summary *summary, const char *style, const char *label,
                       const char *text)
{
    print_styled(summary, style, label, -LABEL_WIDTH);
    size_t room = summary->width - LABEL_WIDTH;
    size_t used = 0;
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (char **word = words; *word; word++) {
        g_autofree char *shown = shorten_text(*word, room);
        if (used && used + 1 + printable_width(shown) > room) {
            output_format(summary->output, "\n%*s", LABEL_WIDTH, "");
            used = 0;
        }
        output_format(summary->output, "%s%s", used ? " " : "", shown);
        used += (used > 0) + printable_width(shown);
    }
    output_text(summary->output, "\n");
}

static void append_count(GString *text, uint64_t count, const char *one, const char *many)
{
    g_string_append_printf(text, "%s %s", amount_text(count, UNIT_COUNT).text,
                           count == 1 ? one : many);
}

static double percent(uint64_t part, uint64_t whole)
{
    return cost_percent((Cost){part}, (Cost){whole});
}

static void print_target(const Summary *summary)
{
    const Header *header = recording_header(summary->recording);
    g_autoptr(GString) text = g_string_new(header->run.target);
    const GPtrArray *words = header->run.target ? NULL : header->command_line;
    for (uint32_t i = 0; words && i < words->len; i++)
        g_string_append_printf(text, "%s%s", i ? " " : "", (char *)g_ptr_array_index(words, i));
    const char *path = recording_options(summary->recording)->path;
    g_autofree char *shown =
        shorten_text(text->len ? text->str : path, summary->width - LABEL_WIDTH);
    print_styled(summary, BOLD, "Recorded", -LABEL_WIDTH);
    output_format(summary->output, "%s\n", shown);
    for (guint i = 0; i < header->labels->len; i++)
        print_item(summary, BOLD, "Label", header->labels->pdata[i]);
}

static uint64_t elapsed_ns(const Profile *profile)
{
    uint64_t sum = 0;
    for (guint i = 0; i < profile->recordings->len; i++) {
        uint64_t ns = recording_header(g_ptr_array_index(profile->recordings, i))->run.elapsed_ns;
        if (!ns)
            return profile->last_time - profile->first_time;
        sum += ns;
    }
    return sum;
}

static void print_samples(const Summary *summary)
{
    const Profile *profile = summary->catalog->profile;
    const Metric *metric = summary->metric;
    Cost whole = summary->digest->whole;
    g_autoptr(GString) text = g_string_new(NULL);
    append_count(text, whole.samples, "sample", "samples");
    if (metric->terms->len == 1 || metric->is_event)
        g_string_append_printf(text, " of %s", metric_first_event(metric, profile)->name);
    if (metric->is_synthetic)
        g_string_printf(text, "%s %s", amount_text(whole.period, metric->unit).text, metric->name);
    else if (metric->unit != UNIT_COUNT)
        g_string_append_printf(text, ": %s of %s", amount_text(whole.period, metric->unit).text,
                               metric->is_event || g_str_equal(metric->name, "cpu") ? "CPU time"
                                                                                    : metric->name);
    else if (metric->is_event)
        append_count(g_string_append(text, ": "), whole.period, "event", "events");
    if (elapsed_ns(profile))
        g_string_append_printf(text, " in %s",
                               amount_text(elapsed_ns(profile), UNIT_NANOSECONDS).text);
    append_count(g_string_append(text, ", "), profile->thread_count, "thread", "threads");
    if (profile->process_count > 1)
        append_count(g_string_append(text, " of "), profile->process_count, "process", "processes");
    if (profile->recordings->len > 1)
        g_string_append_printf(text, ", from %u recordings", profile->recordings->len);
    print_item(summary, BOLD, "", text->str);
}

static void print_lens(const Summary *summary)
{
    g_autofree char *lens = lens_describe(summary->lens);
    g_autoptr(GString) text = g_string_new(NULL);
    append_count(text, summary->digest->kept.samples, "sample", "samples");
    g_string_append_printf(text, ", %.1f%% of the whole (%s)",
                           cost_percent(summary->digest->kept, summary->digest->whole), lens);
    if (*lens)
        print_item(summary, BOLD, "Showing", text->str);
}

static void print_other_events(const Summary *summary)
{
    const Profile *profile = summary->catalog->profile;
    g_autoptr(GString) text = g_string_new(NULL);
    uint32_t count = 0;
    bool is_one_event = summary->metric->terms->len == 1 || summary->metric->is_event;
    for (EventId id = 0; id < profile->events->len && is_one_event; id++) {
        const ProfileEvent *event = profile_event(profile, id);
        if (event->samples && !synthetic_kind(event->attr) &&
            !metric_has_event(summary->metric, id) && count++ < COMMAND_LIMIT)
            g_string_append_printf(text, "%s%s", text->len ? ", " : "", event->name);
    }
    if (count > COMMAND_LIMIT)
        g_string_append_printf(text, " and %u more", count - COMMAND_LIMIT);
    g_string_append(text, summary->links ? " (Tab switches)"
                                         : " (choose with --metric; --stdio shows every event)");
    if (count)
        print_item(summary, BOLD, "Also", text->str);
}

static void print_commands(const Summary *summary)
{
    const GArray *commands = summary->digest->commands;
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t i = 0; i < MIN(commands->len, COMMAND_LIMIT); i++) {
        const DigestCommand *command = &g_array_index(commands, DigestCommand, i);
        g_string_append_printf(text, "%s%s %.1f%%", i ? ", " : "", command->name,
                               cost_percent(command->cost, summary->digest->total));
    }
    if (commands->len > COMMAND_LIMIT)
        g_string_append_printf(text, " and %u more", commands->len - COMMAND_LIMIT);
    if (commands->len > 1)
        print_item(summary, BOLD, "Commands", text->str);
}

static void print_fields(const Summary *summary)
{
    g_autoptr(GArray) fields = fields_list(summary->catalog->profile);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < MIN(fields->len, FIELD_LIMIT); i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "",
                               dimension_word(g_array_index(fields, DimensionId, i)));
    if (fields->len > FIELD_LIMIT)
        g_string_append_printf(text, " and %u more", fields->len - FIELD_LIMIT);
    if (fields->len)
        print_item(summary, BOLD, "Fields",
                   g_string_append(text, " (for --sort and --where)")->str);
}

/* A figure that the recording cannot give is left out, and never shown as zero. */
static void print_health(const Summary *summary, const Health *health)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (health->stacks_checked)
        g_string_append_printf(text, "%.1f%% of stacks truncated, ",
                               percent(health->stacks_truncated, health->stacks_checked));
    append_count(text, health->samples_lost, "sample lost, ", "samples lost, ");
    append_count(text, health->objects_without_symbols, "object", "objects");
    g_string_append(text, " without symbols");
    if (health->knows_cpu_time)
        g_string_append_printf(text, ", %.0f%% of CPU time unseen",
                               percent(health->uncovered_ns, health->cpu_ns));
    print_item(summary, BOLD, "Health", text->str);
}

static const char *object_name(const Function *function)
{
    return function->object ? object_short_name(function->object) : "[unknown]";
}

/* Both lists get the same columns. */
static void measure_columns(Summary *summary)
{
    const GArray *lists[] = {summary->digest->by_self, summary->digest->by_total};
    size_t names = strlen("Top functions by total cost");
    size_t objects = strlen("Object");
    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
        for (uint32_t i = 0; i < lists[list]->len; i++) {
            const Function *function = g_array_index(lists[list], DigestFunction, i).function;
            g_autofree char *name = printable(function->name);
            g_autofree char *object = printable(object_name(function));
            names = MAX(names, printable_width(name) + (function->inlined ? strlen(INLINED) : 0));
            objects = MAX(objects, printable_width(object));
        }
    }
    size_t room = summary->width - SHARES_WIDTH - 2;
    summary->object_width = MIN(objects, MIN(MAX_OBJECT_WIDTH, room / 3));
    summary->name_width = MIN(names, room - summary->object_width);
}

static void print_share(const Summary *summary, Cost cost, bool is_aside)
{
    if (is_aside)
        set_style(summary, DIM);
    output_format(summary->output, "%7.1f%%", cost_percent(cost, summary->digest->total));
    if (is_aside)
        set_style(summary, PLAIN);
}

static void add_link(const Summary *summary, const Function *function)
{
    if (summary->links)
        g_array_append_vals(summary->links, &(SummaryLink){summary->output->buffer->len, function},
                            1);
}

static void print_function(const Summary *summary, const DigestFunction *entry, bool by_total)
{
    const Function *function = entry->function;
    add_link(summary, function);
    print_share(summary, entry->self, by_total);
    if (summary->metric->has_stacks)
        print_share(summary, entry->total, !by_total);

    const char *mark = function->inlined ? INLINED : "";
    g_autofree char *name = shorten_function(function->name, summary->name_width - strlen(mark));
    g_autofree char *object = shorten_text(object_name(function), summary->object_width);
    output_format(summary->output, "  %s%s", name, mark);
    output_repeat(summary->output, ' ',
                  summary->name_width - printable_width(name) - strlen(mark) + 2);
    print_styled(summary, DIM, object, 0);
    output_text(summary->output, "\n");
}

static void print_functions(const Summary *summary, const GArray *list, bool by_total)
{
    const char *title = by_total ? "Top functions by total cost" : "Top functions by self cost";
    if (strlen(title) > summary->name_width)
        title = strstr(title, "by");
    g_autofree char *heading =
        g_strdup_printf("    Self%s  %-*s  Object", summary->metric->has_stacks ? "   Total" : "",
                        (int)summary->name_width, title);
    output_text(summary->output, "\n");
    print_styled(summary, BOLD, heading, 0);
    output_text(summary->output, "\n");
    for (uint32_t i = 0; i < list->len; i++)
        print_function(summary, &g_array_index(list, DigestFunction, i), by_total);
}

static char *step_text(const DigestStep *step, size_t width)
{
    g_autoptr(GString) marks = g_string_new(step->function->inlined ? INLINED : "");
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

static void print_path(const Summary *summary, const char *heading)
{
    const GArray *path = summary->digest->path;
    if (path->len == 0)
        return;
    uint32_t starts[PATH_LINES + 1];
    uint32_t count = 0;
    for (int keep = PATH_SAME_PERCENT; count == 0; keep -= 5)
        count = break_path(path, keep, starts);

    output_text(summary->output, "\n");
    print_styled(summary, BOLD, heading, 0);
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

static void append_inputs(GString *command, const GPtrArray *recordings)
{
    for (guint i = 0; i < recordings->len; i++) {
        const char *path = recording_options(recordings->pdata[i])->path;
        g_autofree char *quoted = g_shell_quote(path);
        bool is_plain = !path[strspn(path, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._-")];
        if (recordings->len > 1 || !g_str_equal(path, "perf.data"))
            g_string_append_printf(command, " -i %s", is_plain ? path : quoted);
    }
}

/* The command is never cut, so that it can be pasted. */
static void print_hint(const Summary *summary, const char *label, const char *flags,
                       const char *purpose)
{
    if (summary->links)
        return;
    g_autoptr(GString) command = g_string_new("sonde report ");
    append_inputs(g_string_append(command, flags), summary->catalog->profile->recordings);
    g_autofree char *shown = printable(command->str);
    print_styled(summary, BOLD, label, -LABEL_WIDTH);
    output_text(summary->output, shown);
    if (LABEL_WIDTH + printable_width(shown) + strlen(purpose) <= summary->width)
        print_styled(summary, DIM, purpose, 0);
    output_text(summary->output, "\n");
}

static void print_sections(const Summary *summary)
{
    g_autoptr(GPtrArray) sheets = sections_list(summary->catalog, summary->lens);
    for (guint i = 0; i < sheets->len; i++) {
        Sheet *sheet = g_ptr_array_index(sheets, i);
        g_autofree char *title = g_strconcat(sheet->name, ": ", sheet->caption, NULL);
        output_text(summary->output, "\n");
        print_styled(summary, BOLD, title, 0);
        output_text(summary->output, "\n");
        sheet_set_caption(sheet, NULL);
        if (sheet_row_count(sheet))
            sheet_print_text(summary->output, sheet, summary->width);
    }
}

/* The time off the CPU, if there is more of that than of the CPU time that is being summed up. */
static const Metric *greater_waiting(const Summary *summary)
{
    const Profile *profile = summary->catalog->profile;
    const Metric *off_cpu = metrics_find(summary->catalog->metrics, "off-cpu");
    uint64_t cpu_ns = metric_first_event(summary->metric, profile)->cpu_ns;
    bool waits_more = off_cpu && metric_first_event(off_cpu, profile)->period > cpu_ns;
    return waits_more && (cpu_ns || summary->metric == off_cpu) ? off_cpu : NULL;
}

static void print_waiting(const Summary *summary, const Metric *off_cpu)
{
    Lens lens = sections_lens(summary->lens);
    g_autoptr(Digest) digest = digest_new(summary->catalog, off_cpu, &lens, FUNCTION_ROWS);
    Summary waiting = *summary;
    waiting.digest = digest;
    print_sections(summary);
    print_path(&waiting, "   Total  Call path that waits longest");
}

static void print_costs(Summary *summary)
{
    measure_columns(summary);
    print_functions(summary, summary->digest->by_self, false);
    if (summary->metric->has_stacks) {
        print_functions(summary, summary->digest->by_total, true);
        print_path(summary, "   Total  Hottest call path");
    }
}

static void print_next_steps(const Summary *summary)
{
    output_text(summary->output, "\n");
    if (summary->metric->has_stacks)
        print_hint(summary, "Next", "--view bottom-up", "  # who calls the top functions");
    else
        print_item(summary, BOLD, "Next",
                   "This recording has no stacks: sonde record takes them by default.");
    print_hint(summary, "", "--view lines", "  # the hottest lines");
    if (metrics_find(summary->catalog->metrics, "wall"))
        print_hint(summary, "", "--metric wall --view top-down",
                   "  # running and waiting together");
}

static void print_digest(Summary *summary, const Health *health)
{
    print_samples(summary);
    print_other_events(summary);
    print_commands(summary);
    print_fields(summary);
    print_health(summary, health);
    print_lens(summary);
    const Metric *off_cpu = greater_waiting(summary);
    if (off_cpu)
        print_waiting(summary, off_cpu);
    if (!summary->digest->kept.samples)
        return;
    if (off_cpu && !summary->metric->is_synthetic) {
        output_text(summary->output, "\n");
        print_styled(summary, BOLD, "On the CPU:", 0);
    }
    /* All of a probe's own cost lies in one function, so the lists of functions tell little. */
    const ProfileEvent *event = metric_first_event(summary->metric, summary->catalog->profile);
    if (!event->is_probe && !event->is_latency)
        print_costs(summary);
    if (!off_cpu)
        print_sections(summary);
    if (event->is_latency)
        print_path(summary, "   Total  Call path that takes longest");
    print_next_steps(summary);
}

void summary_print_notices(Output *output, const Screen *screen)
{
    Summary summary = {output, MAX(screen->width, MIN_WIDTH), screen->colour};
    for (guint i = 0; screen->notices && i < screen->notices->len; i++)
        print_item(&summary, YELLOW, "Warning", g_ptr_array_index(screen->notices, i));
}

void summary_print(Output *output, const Screen *screen, const Catalog *catalog,
                   const Metric *metric, const Lens *lens, const Health *health)
{
    Recording *recording = profile_recording(catalog->profile);
    Progress *progress = recording_options(recording)->progress;
    g_autoptr(Digest) digest = NULL;
    progress_update(progress, "Adding up", 0, 0);
    uint32_t rows = screen->links ? screen->function_rows : FUNCTION_ROWS;
    uint32_t flat_rows = screen->links ? 2 * rows : FLAT_FUNCTION_ROWS;
    if (metric)
        digest = digest_new(catalog, metric, lens, metric->has_stacks ? rows : flat_rows);
    progress_end(progress);

    Summary summary = {
        output,         MAX(screen->width, MIN_WIDTH),
        screen->colour, catalog,
        recording,      metric,
        lens,           digest,
        screen->links,
    };
    summary_print_notices(output, screen);
    for (const char *notice; (notice = diagnostics_next(recording_diagnostics(recording)));)
        print_item(&summary, YELLOW, "Warning", notice);
    print_target(&summary);
    if (digest)
        print_digest(&summary, health);
}
