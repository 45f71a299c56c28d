#include "cli/command.h"
#include "cli/terminal.h"
#include "events/countability.h"
#include "events/grammar.h"
#include "views/text/event_list.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

/* An event is shown if it is of one of the kinds, or matches one of the globs. */
typedef struct {
    unsigned kinds;
    GPtrArray *globs; /* NULL for none. */
    unsigned kinds_to_search;
} Selection;

typedef struct {
    EventListOptions list;
    const char *pmu;
    Selection selection;
} Settings;

static const Option options[] = {
    {'j', "json", NULL, "Print JSON", option_flag, offsetof(Settings, list.json)},
    {'d', "desc", NULL, "Describe each event; --no-desc shows only names", option_flag,
     offsetof(Settings, list.descriptions)},
    {0, "details", NULL, "Show the terms and units of the kernel's PMU events", option_flag,
     offsetof(Settings, list.details)},
    {0, "raw-dump", NULL, "Print the names alone, on one line", option_flag,
     offsetof(Settings, list.names_only)},
    {0, "unit", "PMU", "Show only this PMU's events", option_string, offsetof(Settings, pmu)},
    {'v', "long-desc", .parse = option_flag, offsetof(Settings, list.descriptions)},
    {0, "deprecated", .parse = option_ignored},
    {0, "debug", .parse = option_ignored},
    {'o', "output", "FILE", .parse = option_unsupported},
    {0},
};

static bool select_word(void *settings, const char *word, GError **error)
{
    Selection *selection = &((Settings *)settings)->selection;
    static const struct {
        const char *names[3];
        unsigned kinds;
    } words[] = {
        {{"hw", "hardware"}, 1u << EVENT_KIND_HARDWARE},
        {{"sw", "software"}, 1u << EVENT_KIND_SOFTWARE},
        {{"cache", "hwcache"}, 1u << EVENT_KIND_CACHE},
        {{"pmu"}, 1u << EVENT_KIND_PMU | 1u << EVENT_KIND_MODEL},
        {{"pfm"}, 1u << EVENT_KIND_MODEL},
        {{"tracepoint"}, 1u << EVENT_KIND_TRACEPOINT},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (g_strv_contains(words[i].names, word)) {
            selection->kinds |= words[i].kinds;
            return true;
        }
    }
    if (!selection->globs)
        selection->globs = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(selection->globs,
                    grammar_is_glob(word) ? g_strdup(word) : g_strconcat("*", word, "*", NULL));
    selection->kinds_to_search |= strchr(word, ':') ? 1u << EVENT_KIND_TRACEPOINT : EVENT_KINDS_ALL;
    return true;
}

static bool matches(const char *glob, const char *name)
{
    return name && fnmatch(glob, name, FNM_CASEFOLD) == 0;
}

static bool is_selected(const Selection *selection, const char *pmu, const CatalogueEntry *entry)
{
    bool selected = selection->kinds & (1u << entry->kind);
    for (guint i = 0; selection->globs && i < selection->globs->len && !selected; i++) {
        const char *glob = g_ptr_array_index(selection->globs, i);
        selected = matches(glob, entry->name) || matches(glob, entry->alias);
    }
    return selected && (!pmu || matches(pmu, entry->pmu));
}

static int run(void *data, const Invocation *invocation, GError **error)
{
    Settings *settings = data;
    Selection selection = settings->selection;
    if (!selection.kinds && !selection.globs)
        selection.kinds = EVENT_KINDS_ALL;
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    g_autoptr(GPtrArray) all =
        catalogue_read(selection.kinds | selection.kinds_to_search, diagnostics);
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++) {
        if (is_selected(&selection, settings->pmu, g_ptr_array_index(all, i)))
            g_ptr_array_add(shown, g_ptr_array_index(all, i));
    }
    if (settings->list.json || !settings->list.names_only)
        countability_probe(shown, diagnostics);

    g_auto(Output) output = {0};
    output_init(&output, STDOUT_FILENO, "standard output");
    event_list_print(shown, &settings->list, &output);
    bool written = output_flush(&output, error);
    terminal_warn(diagnostics);
    if (!shown->len)
        terminal_say("no event matches; 'sonde list' shows them all");
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void clear(void *data)
{
    g_clear_pointer(&((Settings *)data)->selection.globs, g_ptr_array_unref);
}

const Command list_command = {
    .name = "list",
    .summary = "List the events that -e takes on this machine",
    .operands = "[hw|sw|cache|tracepoint|pmu|GLOB]...",
    .examples = "sonde list\n"
                "sonde list hw cache\n"
                "sonde list 'sched:*'\n"
                "sonde list --json tlb\n",
    .groups = {{options}},
    .defaults = &(const Settings){.list.descriptions = true},
    .settings_size = sizeof(Settings),
    .run = run,
    .clear = clear,
    .take_operand = select_word,
};
