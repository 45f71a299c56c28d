#include "views/html/overview.h"

#include "query/amount.h"
#include "query/digest.h"
#include "query/sections.h"
#include "views/sheet.h"
#include "views/text/header.h"

enum {
    DIGEST_ROWS = 3,
    TOO_FEW_SAMPLES = 100,
};

/* A path is followed while it keeps this share of the whole. */
#define PATH_PERCENT 30.0

G_GNUC_PRINTF(2, 3) static void append_phrase(json_object *list, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_object_array_add(list, json_text(text));
}

static void add_machine(json_object *list, const Header *header)
{
    if (header->hostname)
        append_phrase(list, "%s", header->hostname);
    if (header->os_release)
        append_phrase(list, "Linux %s", header->os_release);
    if (header->cpu_description ?: header->arch)
        append_phrase(list, "%s", header->cpu_description ?: header->arch);
    if (header->cpus_online)
        append_phrase(list, "%u CPU%s", header->cpus_online, header->cpus_online == 1 ? "" : "s");
    if (header->total_memory_kb)
        append_phrase(list, "%s", amount_text(1024 * header->total_memory_kb, UNIT_BYTES).text);
}

/* A figure that the recording cannot give is left out, and never shown as zero. */
static void add_health(json_object *list, const Health *health)
{
    append_phrase(list, "%s samples, %s lost", amount_text(health->samples, UNIT_COUNT).text,
                  amount_text(health->samples_lost, UNIT_COUNT).text);
    if (health->stacks_checked)
        append_phrase(
            list, "%.1f%% of stacks truncated",
            cost_percent((Cost){health->stacks_truncated}, (Cost){health->stacks_checked}));
    append_phrase(list, "%u object%s without symbols", health->objects_without_symbols,
                  health->objects_without_symbols == 1 ? "" : "s");
    if (health->knows_cpu_time)
        append_phrase(list, "%.0f%% of CPU time unseen",
                      cost_percent((Cost){health->uncovered_ns}, (Cost){health->cpu_ns}));
}

void page_add_overview(Page *page, const Profile *profile, const Health *health, const Lens *lens)
{
    Recording *recording = profile_recording(profile);
    const Header *header = recording_header(recording);
    g_autofree char *target = header_describe_target(header, recording_options(recording)->path);
    g_autofree char *showing = lens_describe(lens);
    json_set_text(page->index, "command", target);
    json_set_text(page->index, "lens", showing);
    json_object *labels = json_set_array(page->index, "labels");
    for (guint i = 0; i < header->labels->len; i++)
        append_phrase(labels, "%s", (char *)header->labels->pdata[i]);
    add_machine(json_set_array(page->index, "machine"), header);
    add_health(json_set_array(page->index, "health"), health);
}

typedef struct {
    json_object *list;
    PageTree *tree;
} Findings;

/* It reads as the function's name and then the text. */
G_GNUC_PRINTF(4, 5)
static void add_finding(const Findings *findings, const Metric *metric, const Function *function,
                        const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_object *entry = json_append_object(findings->list);
    json_set_text(entry, "text", text);
    json_set_text(entry, "metric", metric->name);
    if (function)
        json_set_integer(entry, "fn", page_tree_function(findings->tree, function));
}

static const DigestStep *deepest_step(const Digest *digest, const Function *except)
{
    const DigestStep *deepest = NULL;
    for (guint i = 0; i < digest->path->len; i++) {
        const DigestStep *step = &g_array_index(digest->path, DigestStep, i);
        if (step->function != except && !step->function->inlined &&
            step->function->kind != FRAME_TRUNCATED &&
            cost_percent(step->cost, digest->total) >= PATH_PERCENT)
            deepest = step;
    }
    return deepest;
}

static const char *whole_in_words(const Metric *metric)
{
    if (g_str_equal(metric->name, "cpu"))
        return "the CPU time";
    /* A Sysprof capture's event counts nothing but its samples. */
    if (g_str_equal(metric->name, "samples") || g_str_equal(metric->name, "sysprof"))
        return "the samples";
    return metric->name;
}

static void find_costs(const Findings *findings, const Catalog *catalog, const Metric *metric,
                       const Lens *lens)
{
    g_autoptr(Digest) digest = digest_new(catalog, metric, lens, DIGEST_ROWS);
    if (digest->by_self->len == 0)
        return;
    const DigestFunction *top = &g_array_index(digest->by_self, DigestFunction, 0);
    add_finding(findings, metric, top->function, "costs most by itself: %.1f%% of %s.",
                cost_percent(top->self, digest->total), whole_in_words(metric));
    const DigestStep *step = deepest_step(digest, top->function);
    if (step)
        add_finding(findings, metric, step->function,
                    "is on the hottest call path, with %.1f%% under it.",
                    cost_percent(step->cost, digest->total));
    if (!metric->is_synthetic && digest->kept.samples < TOO_FEW_SAMPLES)
        add_finding(findings, metric, NULL, "With so few samples, these shares are rough.");
}

/* The program's own function under which an instrument found most. */
static void find_culprit(const Findings *findings, const Catalog *catalog, const char *name,
                         const char *verb, const Lens *lens)
{
    const Metric *metric = metrics_find(catalog->metrics, name);
    Lens own = sections_lens(lens);
    g_autoptr(Digest) digest = metric ? digest_new(catalog, metric, &own, DIGEST_ROWS) : NULL;
    if (!digest || digest->by_self->len == 0)
        return;
    const DigestFunction *top = &g_array_index(digest->by_self, DigestFunction, 0);
    if (top->self.period)
        add_finding(findings, metric, top->function, "%s: %s of %s.", verb,
                    amount_text(top->self.period, metric->unit).text,
                    amount_text(digest->kept.period, metric->unit).text);
}

static void add_section(json_object *entry, const Sheet *sheet)
{
    json_set_text(entry, "name", sheet->name);
    json_set_text(entry, "caption", sheet->caption);
    json_object *columns = json_set_array(entry, "columns");
    for (guint i = 0; i < sheet->columns->len; i++) {
        const SheetColumn *column = sheet_column(sheet, i);
        if (column->audience == FOR_PROGRAMS)
            continue;
        json_object *out = json_append_object(columns);
        json_set_text(out, "heading", column->heading);
        json_set_text(out, "kind", column_is_text(column) ? "name" : "number");
        json_object *cells = json_set_array(out, "cells");
        for (uint32_t row = 0; row < sheet_row_count(sheet); row++) {
            g_autofree char *text = sheet_cell_text(column, sheet_cell(sheet, row, i));
            json_object_array_add(cells, json_text(text));
        }
    }
}

void page_add_findings(Page *page, PageTree *tree, const Catalog *catalog, const Metric *metric,
                       const Lens *lens)
{
    static const struct {
        SyntheticKind kind;
        const char *verb;
    } culprits[] = {
        {SYNTHETIC_OFF_CPU, "is off the CPU longest"},
        {SYNTHETIC_LOCK_WAIT, "waits longest for locks"},
        {SYNTHETIC_IO_WAIT, "waits longest for I/O"},
        {SYNTHETIC_ALLOCATED, "allocates most"},
        {SYNTHETIC_LEAKED, "leaves most unfreed"},
    };
    Findings findings = {json_set_array(page->index, "findings"), tree};
    find_costs(&findings, catalog, metric, lens);
    for (size_t i = 0; i < G_N_ELEMENTS(culprits); i++)
        find_culprit(&findings, catalog, synthetic_events[culprits[i].kind].name, culprits[i].verb,
                     lens);
    json_object *sections = json_set_array(page->index, "sections");
    g_autoptr(GPtrArray) sheets = sections_list(catalog, lens);
    for (guint i = 0; i < sheets->len; i++)
        add_section(json_append_object(sections), sheets->pdata[i]);
}
