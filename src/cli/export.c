#include "cli/output_file.h"
#include "cli/query.h"
#include "perfdata/attr.h"
#include "views/export/folded.h"
#include "views/export/formats.h"
#include "views/export/perf.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef enum {
    TAKES_ONE_METRIC,
    TAKES_METRICS_ASKED,
    TAKES_ALL_METRICS, /* Unless some are asked for. */
} MetricsTaken;

typedef struct {
    const char *name;
    const char *file_names; /* Patterns, with spaces between. */
    MetricsTaken takes;
    void (*print)(const Journal *journal, Output *output); /* NULL for folded and perf. */
    bool has_lines;
    bool is_binary;
} Format;

enum {
    FORMAT_FOLDED,
    FORMAT_PERF,
};

static const Format formats[] = {
    [FORMAT_FOLDED] = {"folded", "*.folded *.collapsed *.txt", TAKES_ONE_METRIC},
    [FORMAT_PERF] = {"perf", "*.data *.perf", TAKES_ALL_METRICS, .is_binary = true},
    {"pprof", "*.pprof *.pb.gz *.pprof.gz *.pb *.prof", TAKES_ALL_METRICS, pprof_print,
     .has_lines = true, .is_binary = true},
    {"speedscope", "*speedscope.json *.speedscope", TAKES_METRICS_ASKED, speedscope_print},
    {"chrome", "*chrome.json *trace.json *perfetto.json *.chrome *.trace", TAKES_ONE_METRIC,
     chrome_print},
    {"firefox", "*.json *.firefox", TAKES_METRICS_ASKED, firefox_print},
    {"svg", "*.svg", TAKES_ONE_METRIC, flame_graph_print},
    {"callgrind", "*.callgrind callgrind.out*", TAKES_ALL_METRICS, callgrind_print,
     .has_lines = true},
};

#define FORMAT_NAMES "pprof, firefox, speedscope, chrome, callgrind, svg, folded or perf"

typedef struct {
    InputSettings input;
    QuerySettings query;
    const Format *format; /* NULL until it is chosen. */
    const char *output_path;
} Settings;

static bool parse_format(void *field, const char *value, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        *(const Format **)field = &formats[i];
        if (g_str_equal(value, formats[i].name))
            return true;
    }
    return error_set(error, "there is no format '%s'; use " FORMAT_NAMES, value);
}

static const Option options[] = {
    {0, "format", "FORMAT",
     "Write " FORMAT_NAMES " (default: as the output's extension says, else folded)", parse_format,
     offsetof(Settings, format),
     .words = "pprof firefox speedscope chrome callgrind svg folded perf"},
    {'o', "output", "FILE", "Write to this file (default: standard output)", option_string,
     offsetof(Settings, output_path)},
    {0},
};

static const Format *format_of_file(const char *path, GError **error)
{
    g_autofree char *base = g_path_get_basename(path);
    g_autofree char *name = g_ascii_strdown(base, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        g_auto(GStrv) patterns = g_strsplit(formats[i].file_names, " ", 0);
        for (char **pattern = patterns; *pattern; pattern++) {
            if (g_pattern_match_simple(*pattern, name))
                return &formats[i];
        }
    }
    if (!strchr(name, '.'))
        return &formats[FORMAT_FOLDED];
    error_format(error, 0, "the name %s tells no format; give --format " FORMAT_NAMES, path);
    return NULL;
}

static bool check_files(const Settings *settings, GError **error)
{
    if (!input_check_output(&settings->input, settings->output_path, error))
        return false;
    for (uint32_t i = 0; i < input_count(&settings->input); i++) {
        const char *path = input_path(&settings->input, i);
        bool is_stdin = g_str_equal(path, "-");
        struct stat input;
        if ((is_stdin ? fstat(STDIN_FILENO, &input) : stat(path, &input)) != 0)
            continue;
        if (settings->format == &formats[FORMAT_PERF] && (is_stdin || S_ISFIFO(input.st_mode)))
            return error_set(error, "--format perf reads a recording twice, and so not from a "
                                    "pipe; save it to a file first");
    }
    if (settings->format->is_binary && g_str_equal(settings->output_path, "-") &&
        isatty(STDOUT_FILENO))
        return error_set(error, "--format %s is not text; name a file with -o",
                         settings->format->name);
    return true;
}

/* The one that a report would show comes first. */
static GPtrArray *choose_metrics(const Settings *settings, const Analysis *analysis, GError **error)
{
    const Format *format = settings->format;
    g_autofree char *view = g_strconcat("--format ", format->name, NULL);
    if (format->takes == TAKES_ONE_METRIC && analysis->measures.count &&
        !analysis_metric(analysis, view, error))
        return NULL;
    g_autoptr(GPtrArray) metrics = g_ptr_array_new();
    for (uint32_t i = 0; i < analysis->measures.count; i++) {
        Measure measure = analysis->measures.items[i];
        if (measure.per) {
            error_format(error, 0, "%s holds no ratio; give --metric its two parts, with a comma",
                         view);
            return NULL;
        }
        if (!g_ptr_array_find(metrics, measure.metric, NULL))
            g_ptr_array_add(metrics, (Metric *)measure.metric);
    }
    const GPtrArray *all = analysis->catalog->metrics;
    for (guint i = 0;
         format->takes == TAKES_ALL_METRICS && !settings->query.metrics && i < all->len; i++) {
        if (!g_ptr_array_find(metrics, all->pdata[i], NULL))
            g_ptr_array_add(metrics, all->pdata[i]);
    }
    return g_steal_pointer(&metrics);
}

static void note_other_events(const Settings *settings, const Analysis *analysis)
{
    const Metric *metric = analysis->measures.items[0].metric;
    if (!metric || settings->query.metrics || settings->format->takes == TAKES_ALL_METRICS)
        return;
    const ProfileEvent *event = metric_first_event(metric, analysis->profile);
    if (metric->terms->len == 1 && !metric->is_synthetic &&
        event->samples < analysis->health.samples)
        diagnostics_add(analysis->diagnostics,
                        "of the recording's events, only %s was exported; choose another with "
                        "--metric",
                        event->name);
}

/* Unasked, CPU time is folded as numbers of samples, which is what flame graph tools expect. */
static void print_folded(const Analysis *analysis, const QuerySettings *query, Output *output)
{
    const Metric *metric = analysis->measures.items[0].metric;
    if (!metric)
        return;
    const ProfileEvent *event = metric_first_event(metric, analysis->profile);
    folded_print(analysis->catalog, metric, &query->lens,
                 !query->metrics && attr_measures_cpu_time(event->attr), output);
}

/* A closed pipe is left for the output to tell of, as with the other formats. */
static bool write_perf(const Journal *journal, OutputFile *file, GError **error)
{
    if (perf_write(journal, &file->destination, error))
        return true;
    if ((*error)->code != EPIPE)
        return false;
    g_clear_error(error);
    file->output.failure = EPIPE;
    return true;
}

static bool write_export(const Settings *settings, const Analysis *analysis, OutputFile *file,
                         GError **error)
{
    const Format *format = settings->format;
    g_autoptr(GPtrArray) metrics = choose_metrics(settings, analysis, error);
    if (!metrics)
        return false;
    note_other_events(settings, analysis);
    if (format == &formats[FORMAT_FOLDED]) {
        print_folded(analysis, &settings->query, &file->output);
        return true;
    }
    g_autoptr(Journal) journal =
        journal_new(analysis->catalog, metrics, &settings->query.lens, format->has_lines);
    if (journal->tracks->len == 0 && analysis->measures.count)
        diagnostics_add(analysis->diagnostics,
                        "the export has no samples: widen the filters, or choose another --metric");
    if (format == &formats[FORMAT_PERF])
        return write_perf(journal, file, error);
    format->print(journal, &file->output);
    return true;
}

static int run(void *data, const Invocation *invocation, GError **error)
{
    Settings *settings = data;
    if (!settings->format)
        settings->format = format_of_file(settings->output_path, error);
    if (!settings->format || !check_files(settings, error))
        return EXIT_FAILURE;
    bool is_perf = settings->format == &formats[FORMAT_PERF];
    Naming naming = {.inlines = !is_perf, .lines = settings->format->has_lines};
    g_autoptr(Analysis) analysis =
        analysis_new(&settings->input, &settings->query, naming, NULL, error);
    if (!analysis)
        return EXIT_FAILURE;
    g_auto(OutputFile) file;
    if (!output_file_open(&file, settings->output_path, error) ||
        !write_export(settings, analysis, &file, error) ||
        !output_file_finish(&file, is_perf ? 0600 : 0666, error))
        return EXIT_FAILURE;
    terminal_warn(analysis->diagnostics);
    return EXIT_SUCCESS;
}

const Command export_command = {
    .name = "export",
    .summary = "Write a recording in another tool's format",
    .examples = "sonde export -o flame.svg\n"
                "sonde export -o cpu.pprof && go tool pprof -top cpu.pprof\n"
                "sonde export --format firefox --metric wall -o profile.json\n"
                "sonde export --format folded --no-inline | flamegraph.pl > flame.svg\n",
    .groups = {{input_options, offsetof(Settings, input)},
               {vmlinux_options, offsetof(Settings, input)},
               {options},
               {metric_options, offsetof(Settings, query)},
               {lens_options, offsetof(Settings, query)},
               {sample_options, offsetof(Settings, query)}},
    .defaults = &(const Settings){.input = INPUT_DEFAULTS, .output_path = "-"},
    .settings_size = sizeof(Settings),
    .run = run,
};
