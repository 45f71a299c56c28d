/* The top of a summary: what was recorded, which of it is shown, and how far to trust it. */
#include "query/amount.h"
#include "query/fields.h"
#include "views/text/header.h"
#include "views/text/shorten.h"
#include "views/text/summary_parts.h"

enum {
    COMMAND_LIMIT = 4,
    FIELD_LIMIT = 12,
};

static void append_count(GString *text, uint64_t count, const char *one, const char *many)
{
    g_string_append_printf(text, "%s %s", amount_text(count, UNIT_COUNT).text,
                           count == 1 ? one : many);
}

static double percent(uint64_t part, uint64_t whole)
{
    return cost_percent((Cost){part}, (Cost){whole});
}

void summary_print_target(const Summary *summary)
{
    const Header *header = recording_header(summary->recording);
    g_autofree char *target =
        header_describe_target(header, recording_options(summary->recording)->path);
    g_autofree char *shown = shorten_text(target, summary->width - SUMMARY_LABEL_WIDTH);
    summary_print_styled(summary, SUMMARY_BOLD, "Recorded", -SUMMARY_LABEL_WIDTH);
    output_format(summary->output, "%s\n", shown);
    for (guint i = 0; i < header->labels->len; i++)
        summary_print_item(summary, SUMMARY_BOLD, "Label", header->labels->pdata[i]);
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
    summary_print_item(summary, SUMMARY_BOLD, "", text->str);
}

static void print_lens(const Summary *summary)
{
    g_autofree char *lens = lens_describe(summary->lens);
    g_autoptr(GString) text = g_string_new(NULL);
    append_count(text, summary->digest->kept.samples, "sample", "samples");
    g_string_append_printf(text, ", %.1f%% of the whole (%s)",
                           cost_percent(summary->digest->kept, summary->digest->whole), lens);
    if (*lens)
        summary_print_item(summary, SUMMARY_BOLD, "Showing", text->str);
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
        summary_print_item(summary, SUMMARY_BOLD, "Also", text->str);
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
        summary_print_item(summary, SUMMARY_BOLD, "Commands", text->str);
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
        summary_print_item(summary, SUMMARY_BOLD, "Fields",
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
    summary_print_item(summary, SUMMARY_BOLD, "Health", text->str);
}

void summary_print_facts(const Summary *summary, const Health *health)
{
    print_samples(summary);
    print_other_events(summary);
    print_commands(summary);
    print_fields(summary);
    print_health(summary, health);
    print_lens(summary);
}
