#include "views/export/timechart.h"
#include "cli/input.h"
#include "cli/output_file.h"
#include "profile/chronicle.h"

#include <stdlib.h>

enum {
    DEFAULT_WIDTH = 1200,
    WIDEST = 1000000,
    DEFAULT_THREADS = 15,
};

typedef struct {
    InputSettings input;
    const char *output_path;
    Timechart chart;
    GPtrArray *processes;
    uint32_t fewest;
    bool power_only;
    bool tasks_only;
} Settings;

static bool parse_width(void *field, const char *value, GError **error)
{
    uint64_t width;
    if (!option_number(value, TIMECHART_NARROWEST, WIDEST, &width, error))
        return false;
    *(uint32_t *)field = (uint32_t)width;
    return true;
}

static bool parse_highlight(void *field, const char *value, GError **error)
{
    Timechart *chart = field;
    bool is_duration = option_number(value, 1, UINT64_MAX, &chart->highlighted_ns, NULL);
    chart->highlighted_name = is_duration ? NULL : value;
    return true;
}

#define FIELD(name) offsetof(Settings, name)

static const Option options[] = {
    {'o', "output", "FILE", "Write to this file, or - for standard output (default: output.svg)",
     option_string, FIELD(output_path)},
    {'w', "width", "PIXELS", "Make it this wide (default: 1200)", parse_width, FIELD(chart.width)},
    {'p', "process", "NAME|PID", "Show only this process or thread; repeat it for more",
     option_strings, FIELD(processes)},
    {'n', "proc-num", "N", "Show at least the N busiest threads (default: 15), or with 0 none",
     option_count, FIELD(fewest)},
    {0, "highlight", "NS|NAME", "Colour the runs that last this long, or those of this program",
     parse_highlight, FIELD(chart)},
    {'P', "power-only", NULL, "Show only the CPUs and the machine's counters", option_flag,
     FIELD(power_only)},
    {'T', "tasks-only", NULL, "Show only the CPUs and the threads", option_flag, FIELD(tasks_only)},
    {'t', "topology", .parse = option_unsupported},
    {0, "io-skip-eagain", .parse = option_unsupported},
    {0, "io-min-time", "TIME", .parse = option_unsupported},
    {0, "io-merge-dist", "TIME", .parse = option_unsupported},
    {0},
};

static bool write_chart(const Settings *settings, const Timeline *timeline, GError **error)
{
    const char *path = settings->output_path;
    g_auto(OutputFile) file;
    if (!output_file_open(&file, path, error))
        return false;
    timechart_print(timeline, &settings->chart, &file.output);
    bool written = output_file_finish(&file, 0666, error);
    if (written && !g_str_equal(path, "-"))
        terminal_say("wrote %s", path);
    return written;
}

static bool draw(Settings *settings, Recording *recording, GError **error)
{
    g_autoptr(Timeline) timeline = chronicle_read(recording, error);
    if (!timeline)
        return false;
    if (!timeline->spells->len && !(settings->power_only && timeline->counters->len))
        return error_set(error,
                         "%s does not say when threads ran; record with 'sonde timechart record'",
                         settings->input.path);
    Timechart *chart = &settings->chart;
    g_autoptr(GArray) cast =
        cast_choose(timeline, &(CastRule){settings->processes, settings->fewest}, &chart->left_out);
    if (settings->processes && cast->len == 0)
        return error_set(error, "no thread matches -p; 'sonde report --tasks' lists the processes");
    if (settings->power_only || settings->fewest == 0)
        g_array_set_size(cast, 0);
    const char *target = recording_header(recording)->run.target;
    chart->title = target ? target : settings->input.path;
    chart->cast = cast;
    chart->shows_counters = !settings->tasks_only;
    uint64_t lost = recording_tally(recording)->lost_samples;
    if (lost)
        diagnostics_add(recording_diagnostics(recording),
                        "%" G_GUINT64_FORMAT
                        " events were lost, so the chart has gaps; record with "
                        "a larger -m",
                        lost);
    terminal_warn(recording_diagnostics(recording));
    return write_chart(settings, timeline, error);
}

static int run(void *data, const Invocation *invocation, GError **error)
{
    Settings *settings = data;
    if (settings->power_only && settings->tasks_only) {
        error_format(error, 0, "-P and -T leave nothing between them; give only one");
        return EXIT_USAGE;
    }
    if (!input_check_output(&settings->input, settings->output_path, error))
        return EXIT_FAILURE;
    g_autoptr(Recording) recording = input_open(&settings->input, (Naming){0}, error);
    return recording && draw(settings, recording, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void clear(void *data)
{
    g_clear_pointer(&((Settings *)data)->processes, g_ptr_array_unref);
}

const Command timechart_command = {
    .name = "timechart",
    .summary = "Draw CPUs and threads over time, with wake-ups, as an SVG",
    .examples = "sudo sonde timechart record ./app\n"
                "sonde timechart record --command-only ./app\n"
                "sonde timechart -p app -w 4000 -o app.svg\n",
    .groups = {{options}, {input_options, FIELD(input)}},
    .defaults = &(const Settings){.input = INPUT_DEFAULTS,
                                  .output_path = "output.svg",
                                  .chart.width = DEFAULT_WIDTH,
                                  .fewest = DEFAULT_THREADS},
    .settings_size = sizeof(Settings),
    .run = run,
    .clear = clear,
    .subcommand = &timechart_record_command,
};
