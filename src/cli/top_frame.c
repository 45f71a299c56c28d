#include "cli/top.h"

#include "record/snapshot_file.h"

#include <inttypes.h>

static Naming choose_naming(const Top *top, bool with_lines, Keys *asked)
{
    Naming naming = {.inlines = true, .lines = with_lines};
    *asked = analysis_keys(&top->settings->query, &top->question.query.keys, &naming);
    naming.inlines &= top->settings->inlines;
    return naming;
}

void top_advance(Top *top, bool with_lines)
{
    g_clear_pointer(&top->analysis.catalog, catalog_free);
    g_clear_pointer(&top->live, live_profile_free);
    top->live = live_profile_new(top->recent, watch_header(top->watch),
                                 choose_naming(top, with_lines, &(Keys){0}));
    top->frame_us = g_get_monotonic_time();
    if (top->settings->zero)
        recent_empty(top->recent);
}

bool top_analyse(Top *top, bool with_lines, GError **error)
{
    const TopSettings *settings = top->settings;
    Keys asked;
    Naming naming = choose_naming(top, with_lines, &asked);
    g_clear_pointer(&top->analysis.catalog, catalog_free);
    if (naming.lines != frame_table_naming(top->live->profile->frames).lines)
        frame_table_set_naming(top->live->profile->frames, naming);
    top->analysis = (Analysis){
        .profile = top->live->profile,
        .health = top->live->health,
        .diagnostics = top->live->diagnostics,
    };
    /* A metric that was there once is only short of samples. */
    if (analysis_complete(&top->analysis, &settings->query, &asked,
                          top->has_measured ? NULL : error)) {
        top->has_measured |= top->analysis.measures.count > 0;
        return true;
    }
    top->analysis.measures = (Measures){0};
    return top->has_measured;
}

bool top_save(const Top *top, const char *path, GError **error)
{
    return snapshot_save(top->live->snapshot, watch_header(top->watch), path, error);
}

char *top_status(const Top *top)
{
    const Health *health = &top->analysis.health;
    int64_t seconds = (top->frame_us - top->start_us) / G_USEC_PER_SEC;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" PRId64 ":%02" PRId64 "  %" PRIu64 " samples  %" PRIu64 " lost",
                    seconds / 60, seconds % 60, health->samples,
                    top->live->snapshot->lost_since_start);
    if (health->stacks_checked)
        g_string_append_printf(text, "  %.1f%% truncated",
                               100.0 * (double)health->stacks_truncated /
                                   (double)health->stacks_checked);
    if (top->settings->half_life_us)
        g_string_append_printf(text, "  half-life %gs",
                               (double)top->settings->half_life_us / G_USEC_PER_SEC);
    g_string_append_printf(text, "  %s", watch_header(top->watch)->run.target);
    return g_string_free(text, FALSE);
}

char *top_unused_path(const char *path)
{
    char *unused = g_strdup(path);
    struct stat status;
    for (unsigned number = 1; lstat(unused, &status) == 0; number++) {
        g_free(unused);
        unused = g_strdup_printf("%s.%u", path, number);
    }
    return unused;
}
