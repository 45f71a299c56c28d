#include "views/text/summary.h"

#include "query/sections.h"
#include "views/sheet.h"
#include "views/text/summary_parts.h"

enum {
    MIN_WIDTH = 50,
    FUNCTION_ROWS = 8,
    FLAT_FUNCTION_ROWS = 20, /* When there are no stacks to take up the screen. */
};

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
    summary_print_styled(summary, SUMMARY_BOLD, label, -SUMMARY_LABEL_WIDTH);
    output_text(summary->output, shown);
    if (SUMMARY_LABEL_WIDTH + printable_width(shown) + strlen(purpose) <= summary->width)
        summary_print_styled(summary, SUMMARY_DIM, purpose, 0);
    output_text(summary->output, "\n");
}

static void print_sections(const Summary *summary)
{
    g_autoptr(GPtrArray) sheets = sections_list(summary->catalog, summary->lens);
    for (guint i = 0; i < sheets->len; i++) {
        Sheet *sheet = g_ptr_array_index(sheets, i);
        g_autofree char *title = g_strconcat(sheet->name, ": ", sheet->caption, NULL);
        output_text(summary->output, "\n");
        summary_print_styled(summary, SUMMARY_BOLD, title, 0);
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
    summary_print_path(&waiting, "   Total  Call path that waits longest");
}

static void print_next_steps(const Summary *summary)
{
    output_text(summary->output, "\n");
    if (summary->metric->has_stacks)
        print_hint(summary, "Next", "--view bottom-up", "  # who calls the top functions");
    else
        summary_print_item(summary, SUMMARY_BOLD, "Next",
                           "This recording has no stacks: sonde record takes them by default.");
    print_hint(summary, "", "--view lines", "  # the hottest lines");
    if (metrics_find(summary->catalog->metrics, "wall"))
        print_hint(summary, "", "--metric wall --view top-down",
                   "  # running and waiting together");
}

static void print_digest(const Summary *summary, const Health *health)
{
    summary_print_facts(summary, health);
    const Metric *off_cpu = greater_waiting(summary);
    if (off_cpu)
        print_waiting(summary, off_cpu);
    if (!summary->digest->kept.samples)
        return;
    if (off_cpu && !summary->metric->is_synthetic) {
        output_text(summary->output, "\n");
        summary_print_styled(summary, SUMMARY_BOLD, "On the CPU:", 0);
    }
    /* All of a probe's own cost lies in one function, so the lists of functions tell little. */
    const ProfileEvent *event = metric_first_event(summary->metric, summary->catalog->profile);
    if (!event->is_probe && !event->is_latency)
        summary_print_costs(summary);
    if (!off_cpu)
        print_sections(summary);
    if (event->is_latency)
        summary_print_path(summary, "   Total  Call path that takes longest");
    print_next_steps(summary);
}

void summary_print_notices(Output *output, const Screen *screen)
{
    Summary summary = {output, MAX(screen->width, MIN_WIDTH), screen->colour};
    for (guint i = 0; screen->notices && i < screen->notices->len; i++)
        summary_print_item(&summary, SUMMARY_YELLOW, "Warning",
                           g_ptr_array_index(screen->notices, i));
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
        .output = output,
        .width = MAX(screen->width, MIN_WIDTH),
        .colour = screen->colour,
        .catalog = catalog,
        .recording = recording,
        .metric = metric,
        .lens = lens,
        .digest = digest,
        .links = screen->links,
    };
    summary_print_notices(output, screen);
    for (const char *notice; (notice = diagnostics_next(recording_diagnostics(recording)));)
        summary_print_item(&summary, SUMMARY_YELLOW, "Warning", notice);
    summary_print_target(&summary);
    if (digest)
        print_digest(&summary, health);
}
