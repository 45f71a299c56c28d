#include "cli/top_screen.h"
#include "cli/transcript.h"
#include "cli/values.h"
#include "views/tui/console.h"

#include <errno.h>
#include <unistd.h>

enum {
    SHORTEST_DELAY_US = 10 * 1000,
    DEFAULT_ENTRIES = 20,
    SAVED_COMPRESSION = 3,
};

#define NOT_GIVEN UINT32_MAX
#define FIELD(name) offsetof(TopSettings, name)
#define REQUEST(name) FIELD(recorder.sampler.request.name)

static bool parse_half_life(void *field, const char *value, GError **error)
{
    *(int64_t *)field = 0;
    return g_str_equal(value, "0") || option_duration(field, value, error);
}

static const Option options[] = {
    {0, "stdio", NULL, "Print frames, as it does in a pipe", option_flag, FIELD(stdio)},
    {'d', "delay", "TIME", "Make a frame this often, as in 2 or 500ms (default: 1s)",
     option_duration, FIELD(delay_us)},
    {0, "half-life", "TIME", "Halve old costs this often, or with 0 never (default: 5s)",
     parse_half_life, FIELD(half_life_us)},
    {'z', "zero", NULL, "Start each frame from nothing", option_flag, FIELD(zero)},
    {'E', "entries", "N", "Print this many rows, or with 0 all (default: 20 of text, else all)",
     option_count, FIELD(entries)},
    {0, "frames", "N", "Print this many frames, and stop", option_count, FIELD(frames)},
    {'o', "output", "FILE", "At the end, save the last frame as a recording in this new file",
     option_string, FIELD(output)},
    {'n', "show-nr-samples", NULL, "Print the number of samples too", option_flag,
     FIELD(show_samples)},
    {'F', "freq", "HZ", "Take this many samples a second, or max (default: 999)", option_frequency,
     REQUEST(frequency)},
    {'c', "count", "N", "Take a sample every N cycles or nanoseconds instead", option_period,
     REQUEST(period)},
    {'g', NULL, NULL, NULL, option_ignored},
    {0, "call-graph", "METHOD", "Find stacks by auto (default), bpf, dwarf[,SIZE], fp, lbr or none",
     option_call_graph, FIELD(recorder.sampler.request), .words = CALL_GRAPH_WORDS},
    {'m', "mmap-pages", "SIZE", "Give each CPU a ring of this many pages, or of a size such as 8M",
     option_ring_size, FIELD(recorder.sampler.ring_size)},
    {0, "inline", NULL, "Show inlined calls (the default); --no-inline reads no DWARF", option_flag,
     FIELD(inlines)},
    {0, "force", NULL, "Trust files that belong to someone else", option_flag,
     FIELD(recorder.force)},
    {0, "all-cgroups", .parse = option_ignored},
    {0, "no-bpf-event", .parse = option_ignored},
    {0, "num-thread-synthesize", "N", .parse = option_ignored},
    {0, "proc-map-timeout", "MS", .parse = option_ignored},
    {'v', "verbose", .parse = option_ignored},
    {0},
};

static bool check_output(const char *path, GError **error)
{
    g_autofree char *unused = top_unused_path(path);
    if (!g_str_equal(unused, path))
        return error_set(error, "%s exists; remove it, or name another file with -o", path);
    if (!*path || g_str_equal(path, "-") || g_str_has_suffix(path, "/"))
        return error_set(error, "top saves only to a file; name one with -o");
    g_autofree char *folder = g_path_get_dirname(path);
    return access(folder, W_OK) == 0 ||
           error_set(error, "cannot create %s: %s; name another file with -o", path,
                     g_strerror(errno));
}

static bool settle_options(TopSettings *settings, const Invocation *invocation, GError **error)
{
    RecorderOptions *recorder = &settings->recorder;
    recorder->invocation = invocation->argv;
    recorder->sampler.events = settings->events.specs;
    recorder->scope.all_cpus |= !targets_settle(&recorder->scope, invocation, NULL);
    if (recorder->sampler.request.frequency && recorder->sampler.request.period)
        return error_set(error, "-F and -c both say how often to sample; give only one");
    if (settings->delay_us < SHORTEST_DELAY_US)
        return error_set(error, "frames cannot come that often; give -d at least 10ms");
    if (settings->shown.view == &views[VIEW_SUMMARY])
        return error_set(error, "top has no summary; save a frame with -o, and report on that");
    if (settings->shown.view == &views[VIEW_LATENCY])
        return error_set(error, "top times no calls; use record --probe 'FUNCTION%%latency'");
    if (settings->shown.view == &views[VIEW_CALLERS] && !settings->shown.callers_of)
        return error_set(error, "say whose callers to show, with --callers FUNCTION");
    settings->stdio |=
        settings->frames || settings->shown.format != FORMAT_TEXT || !console_check(NULL);
    if (settings->entries == NOT_GIVEN)
        settings->entries = settings->shown.format == FORMAT_TEXT ? DEFAULT_ENTRIES : 0;
    if (settings->zero)
        settings->half_life_us = 0;
    return !settings->output || check_output(settings->output, error);
}

static bool settle_question(Top *top, GError **error)
{
    const TopSettings *settings = top->settings;
    top->view = settings->shown.view ? (ViewId)(settings->shown.view - views) : VIEW_FLAT;
    top->question = table_question(&settings->table, &settings->query.lens, top->view);
    Keys asked = analysis_keys(&settings->query, &top->question.query.keys, &(Naming){0});
    return !(keys_reads(&asked) & READS_BRANCH) ||
           error_set(error, "top keeps no branches; use record -b and report");
}

static bool start(Top *top, GError **error)
{
    const TopSettings *settings = top->settings;
    const ScopeOptions *scope = &settings->recorder.scope;
    g_autoptr(GError) failure = NULL;
    top->watch =
        watch_start(&settings->recorder, settings->half_life_us, top->diagnostics, &failure);
    if (!top->watch) {
        bool is_refused = scope->all_cpus && (failure->code == EACCES || failure->code == EPERM);
        return error_set_code(error, failure->code, "%s%s", failure->message,
                              is_refused ? "; or watch less than the whole system, with 'sonde top "
                                           "-p PID' or 'sonde top COMMAND'"
                                         : "");
    }
    top->recent = watch_recent(top->watch);
    top->start_us = g_get_monotonic_time();
    return true;
}

static Sheet *answer(const Top *top)
{
    const TopSettings *settings = top->settings;
    Analysis analysis = top->analysis;
    Measures *measures = &analysis.measures;
    if (settings->show_samples && measures->count)
        measures_include(measures, metrics_find(analysis.catalog->metrics, "samples"));
    /* The function that is asked about may have no samples just now. */
    g_autoptr(GError) absence = NULL;
    Sheet *sheet =
        analysis_answer(&analysis, top->question, top->view, settings->shown.callers_of, &absence);
    if (!sheet) {
        diagnostics_add(analysis.diagnostics, "%s", absence->message);
        return sheet_new(views[top->view].name);
    }
    if (settings->entries)
        sheet_keep_rows(sheet, settings->entries);
    return sheet;
}

static void print_heading(const Top *top, Output *output)
{
    g_autofree char *status = top_status(top);
    if (top->settings->shown.format != FORMAT_TEXT) {
        terminal_say("%s", status);
        terminal_warn(top->analysis.diagnostics);
        return;
    }
    output_name(output, status, 0);
    for (const char *notice; (notice = diagnostics_next(top->analysis.diagnostics));) {
        output_text(output, "\n! ");
        output_name(output, notice, 0);
    }
    output_text(output, "\n");
}

/* It prints without the lock, so that a slow reader costs no samples. */
static bool print_frame(Top *top, Output *output, GError **error)
{
    recent_lock(top->recent);
    top_advance(top, false);
    g_autoptr(Sheet) sheet = top_analyse(top, false, error) ? answer(top) : NULL;
    recent_unlock(top->recent);
    if (!sheet)
        return false;
    terminal_warn(top->diagnostics);
    print_heading(top, output);
    SheetFormat format = top->settings->shown.format;
    if (sheet->columns->len || format == FORMAT_JSON)
        sheet_print(output, sheet, format, terminal_width());
    if (format != FORMAT_JSON)
        output_text(output, "\n");
    return output_flush(output, error);
}

static bool print_frames(Top *top, GError **error)
{
    const TopSettings *settings = top->settings;
    g_auto(Output) output;
    output_init(&output, STDOUT_FILENO, "standard output");
    terminal_warn(top->diagnostics);
    int64_t due_us = top->start_us;
    for (uint64_t number = 1;; number++) {
        int64_t now_us = g_get_monotonic_time();
        due_us = MAX(due_us + settings->delay_us, now_us + settings->delay_us / 2);
        WatchState state = watch_wait(top->watch, due_us - now_us);
        if (!print_frame(top, &output, error)) {
            if (output.failure == EPIPE)
                g_clear_error(error);
            return output.failure == EPIPE;
        }
        if (state != WATCH_RUNNING || number == settings->frames)
            return true;
    }
}

/* The name was free at the start. If it has been taken since, the samples must not be lost. */
static bool save_last_frame(const Top *top, GError **error)
{
    g_autofree char *path = top_unused_path(top->settings->output);
    if (!top_save(top, path, error))
        return false;
    terminal_say("saved %" G_GUINT64_FORMAT " samples in %s", top->live->health.samples, path);
    return true;
}

/* A failure is told at once, since the command may run for long after it. */
static int conclude(Top *top, Transcript *transcript, GError *failure)
{
    watch_stop(top->watch);
    terminal_warn(top->diagnostics);
    if (!failure && top->settings->output)
        save_last_frame(top, &failure);
    int status = failure ? EXIT_FAILURE : EXIT_SUCCESS;
    if (failure)
        terminal_say_error(failure);
    g_clear_error(&failure);
    g_clear_pointer(&top->analysis.catalog, catalog_free);
    g_clear_pointer(&top->live, live_profile_free);

    int32_t running = scope_running_command(watch_scope(top->watch));
    if (running)
        terminal_say("top has ended; waiting for the program (pid %d), which runs on", running);
    if (running && transcript->path)
        terminal_say("its output goes to %s", transcript->path);
    Outcome outcome = scope_await_command(watch_scope(top->watch));
    transcript_close(transcript);
    g_clear_pointer(&top->watch, watch_free);
    return status ? status : targets_conclude(outcome);
}

static int run(void *data, const Invocation *invocation, GError **error)
{
    TopSettings *settings = data;
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    Top top = {.settings = settings, .diagnostics = diagnostics};
    if (!settle_options(settings, invocation, error) || !settle_question(&top, error))
        return EXIT_USAGE;
    g_auto(Transcript) transcript = {0};
    if (!settings->stdio && settings->recorder.scope.command &&
        !transcript_open(&transcript, error))
        return EXIT_FAILURE;
    settings->recorder.scope.terminal_stand_in = transcript.fd;
    if (!start(&top, error))
        return targets_failure_status(*error);
    GError *failure = NULL;
    (settings->stdio ? print_frames : top_show)(&top, &failure);
    return conclude(&top, &transcript, failure);
}

static void clear(void *data)
{
    TopSettings *settings = data;
    targets_clear(&settings->recorder.scope, &settings->events);
}

const Command top_command = {
    .name = "top",
    .summary = "Watch where the system, a process or a command spends its time now",
    .operands = "[COMMAND [ARGUMENT]...]",
    .examples = "sudo sonde top\n"
                "sonde top -p 1234\n"
                "sonde top ./server --its-flag\n"
                "sudo sonde top -F 49 -ns comm,dso\n"
                "sonde top -p 1234 --frames 1 -d 10 -o now.data\n",
    .groups = {{options},
               {view_options, FIELD(shown)},
               {question_options, FIELD(table)},
               {metric_options, FIELD(query)},
               {lens_options, FIELD(query)},
               {event_options, FIELD(events)},
               {target_options, FIELD(recorder.scope)}},
    .defaults =
        &(const TopSettings){
            .recorder = {.sampler.request.call_graph = CALL_GRAPH_DWARF,
                         .compression_level = SAVED_COMPRESSION},
            .table = TABLE_DEFAULTS,
            .delay_us = G_USEC_PER_SEC,
            .half_life_us = INT64_C(5) * G_USEC_PER_SEC,
            .entries = NOT_GIVEN,
            .inlines = true,
        },
    .settings_size = sizeof(TopSettings),
    .run = run,
    .clear = clear,
};
