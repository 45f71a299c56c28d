#include "cli/record.h"
#include "cli/terminal.h"
#include "perfdata/attr.h"
#include "profile/health.h"
#include "query/amount.h"

static const char *explain_silence(const Recorder *recorder, bool has_probes)
{
    if (recorder_never_sampled(recorder))
        return "the recording ended before sampling was to start; see -D";
    if (attr_measures_cpu_time(&header_event(recorder_header(recorder), 0)->attr))
        return "the program hardly used the CPU while it was recorded; record for longer, or raise "
               "-F";
    if (has_probes)
        return "no probe was hit; see that the program reaches that place";
    return "the event did not happen often enough; record for longer, or lower -c";
}

/* The headline figure of each instrument, as the rest of a list. */
static char *describe_findings(const Header *header, const Tally *tally)
{
    static const char *const phrases[SYNTHETIC_COUNT] = {
        [SYNTHETIC_OFF_CPU] = "off the CPU",
        [SYNTHETIC_LOCK_WAIT] = "of lock waits",
        [SYNTHETIC_IO_BYTES] = "of I/O",
        [SYNTHETIC_ALLOCATED] = "of allocations",
    };
    GString *text = g_string_new(NULL);
    gssize last = -1;
    for (guint i = 0; i < header->events->len; i++) {
        SyntheticKind kind = synthetic_kind(&header_event(header, i)->attr);
        uint64_t amount = tally_amount(tally, kind);
        if (!phrases[kind] || !amount)
            continue;
        last = (gssize)text->len;
        g_string_append_printf(
            text, ", %s %s", amount_text(amount, synthetic_events[kind].unit).text, phrases[kind]);
    }
    if (last >= 0)
        g_string_insert(g_string_erase(text, last, 1), last, " and");
    return g_string_free(text, FALSE);
}

void record_sum_up(const Recorder *recorder, const RecordSettings *settings,
                   Diagnostics *diagnostics)
{
    const char *path = settings->recorder.output;
    const Header *header = recorder_header(recorder);
    Health health = health_assess_run(header, recorder_tally(recorder), diagnostics);
    g_autofree char *findings = describe_findings(header, recorder_tally(recorder));
    if (health.samples == 0 && !health.has_sums)
        diagnostics_add(diagnostics, "there are no samples, since %s",
                        explain_silence(recorder, settings->probes.orders != NULL));
    terminal_warn(diagnostics);

    bool piped = g_str_equal(path, "-");
    g_autofree char *size = g_format_size(recorder_file_size(recorder));
    /* GLib puts a no-break space before the unit. */
    g_autoptr(GString) plain_size = g_string_new(size);
    g_string_replace(plain_size, "\u00a0", " ", 0);
    guint sampled = 0;
    for (guint i = 0; i < header->events->len; i++)
        sampled += !synthetic_kind(&header_event(header, i)->attr);
    g_autofree char *events = sampled == 1 ? g_strdup(header_event(header, 0)->name)
                                           : g_strdup_printf("%u events", sampled);
    terminal_say("wrote %" G_GUINT64_FORMAT " sample%s of %s%s to %s (%s)", health.samples,
                 health.samples == 1 ? "" : "s", events, findings, piped ? "standard output" : path,
                 plain_size->str);
    bool is_plain = !path[strspn(path, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._-+")];
    g_autofree char *quoted = is_plain ? g_strdup(path) : g_shell_quote(path);
    if (g_str_equal(path, "perf.data"))
        terminal_say("next: sonde %s", settings->next_command);
    else if (!piped)
        terminal_say("next: sonde %s -i %s", settings->next_command, quoted);
}
