#include "views/text/event_list.h"

enum {
    NAME_WIDTH = 50,
    TEXT_INDENT = 6,
    TEXT_WIDTH = 74,
};

static const struct {
    const char *heading;
    const char *type; /* As perf's JSON has it. */
} kinds[EVENT_KIND_COUNT] = {
    [EVENT_KIND_HARDWARE] = {"Hardware events", "Hardware event"},
    [EVENT_KIND_SOFTWARE] = {"Software events", "Software event"},
    [EVENT_KIND_CACHE] = {"Cache events", "Hardware cache event"},
    [EVENT_KIND_PMU] = {"The kernel's events for", "Kernel PMU event"},
    [EVENT_KIND_MODEL] = {"The CPU's own events for", "CPU event"},
    [EVENT_KIND_TRACEPOINT] = {"Tracepoints", "Tracepoint event"},
};

static const char *const marks[] = {
    [COUNTABLE] = NULL,
    [NOT_SUPPORTED] = "not supported",
    [NOT_PERMITTED] = "not permitted",
};

static void print_wrapped(Output *output, const char *text)
{
    g_auto(GStrv) words = g_strsplit_set(text, " \t\n", 0);
    size_t column = 0;
    for (char **word = words; *word; word++) {
        size_t length = strlen(*word);
        if (!length)
            continue;
        if (column && column + 1 + length > TEXT_WIDTH) {
            output_text(output, "\n");
            column = 0;
        }
        output_repeat(output, ' ', column ? 1 : TEXT_INDENT);
        output_name(output, *word, 0);
        column += length + (column > 0);
    }
    if (column)
        output_text(output, "\n");
}

static void print_heading(Output *output, const CatalogueEntry *entry, const CatalogueEntry *last)
{
    if (last && last->kind == entry->kind && g_strcmp0(last->pmu, entry->pmu) == 0)
        return;
    output_format(output, "%s%s%s", last ? "\n" : "", kinds[entry->kind].heading,
                  entry->pmu ? " " : "");
    output_name(output, entry->pmu ? entry->pmu : "", 0);
    output_text(output, ":\n");
}

static void print_entry(Output *output, const CatalogueEntry *entry,
                        const EventListOptions *options)
{
    g_autofree char *names = g_strjoin(" OR ", entry->name, entry->alias, NULL);
    const char *mark = marks[entry->countability];
    output_text(output, "  ");
    output_name(output, names, mark ? -NAME_WIDTH : 0);
    if (mark)
        output_format(output, " [%s]", mark);
    output_text(output, "\n");
    if (options->descriptions && entry->description)
        print_wrapped(output, entry->description);
    if (options->details && entry->encoding) {
        g_autofree char *details = g_strjoin(" in units of ", entry->encoding, entry->unit, NULL);
        print_wrapped(output, details);
    }
}

static void print_json_entry(Output *output, const CatalogueEntry *entry)
{
    const char *const fields[][2] = {
        {"Unit", entry->pmu},
        {"EventName", entry->name},
        {"EventAlias", entry->alias},
        {"ScaleUnit", entry->unit},
        {"EventType", kinds[entry->kind].type},
        {"BriefDescription", entry->description},
        {"Encoding", entry->encoding},
        {"Reason", marks[entry->countability]},
    };
    output_text(output, "{");
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        if (!fields[i][1])
            continue;
        output_format(output, "\"%s\": ", fields[i][0]);
        output_json_string(output, fields[i][1]);
        output_text(output, ", ");
    }
    output_format(output, "\"Countable\": %s}",
                  entry->countability == COUNTABLE ? "true" : "false");
}

static void print_json(const GPtrArray *entries, Output *output)
{
    output_text(output, "[");
    for (guint i = 0; i < entries->len; i++) {
        output_text(output, i ? ",\n" : "\n");
        print_json_entry(output, g_ptr_array_index(entries, i));
    }
    output_text(output, "\n]\n");
}

void event_list_print(const GPtrArray *entries, const EventListOptions *options, Output *output)
{
    if (options->json) {
        print_json(entries, output);
        return;
    }
    for (guint i = 0; i < entries->len; i++) {
        const CatalogueEntry *entry = g_ptr_array_index(entries, i);
        if (options->names_only) {
            output_name(output, entry->kind == EVENT_KIND_PMU ? entry->alias : entry->name, 0);
            output_text(output, i + 1 < entries->len ? " " : "\n");
            continue;
        }
        print_heading(output, entry, i ? g_ptr_array_index(entries, i - 1) : NULL);
        print_entry(output, entry, options);
    }
}
