#include "base/descriptor.h"
#include "cli/targets.h"
#include "cli/terminal.h"
#include "cli/values.h"
#include "record/counting.h"
#include "views/text/counts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    CountingOptions counting;
    EventSettings events;
    CountsLayout layout;
    uint32_t detail;
    const char *output;
    uint32_t log_fd;
    bool append;
    bool no_events;
    bool by_cpu;
    bool by_thread;
    bool quiet;
} Settings;

typedef struct {
    const Settings *settings;
    Diagnostics *diagnostics;
    Output output;
    bool has_begun;
} Printer;

#define COUNTING(field) offsetof(Settings, counting.field)

static bool parse_detail(void *field, const char *value, GError **error)
{
    ++*(uint32_t *)field;
    return true;
}

static bool parse_milliseconds(void *field, const char *value, GError **error)
{
    uint64_t milliseconds;
    if (!option_number(value, 1, INT32_MAX, &milliseconds, error))
        return false;
    *(int64_t *)field = (int64_t)milliseconds * 1000;
    return true;
}

static bool parse_separator(void *field, const char *value, GError **error)
{
    *(const char **)field = g_str_equal(value, "\\t") ? "\t" : value;
    return *value || error_set(error, "the separator is empty; give one, as in -x,");
}

static const Option options[] = {
    {'d', "detailed", NULL, "Count cache events too; give it twice or thrice for more",
     parse_detail, offsetof(Settings, detail)},
    {'r', "repeat", "N", "Run the command N times, or with 0 until Ctrl-C, and give the mean",
     option_count, COUNTING(runs)},
    {'I', "interval-print", "MS", "Print what was counted every so many milliseconds",
     parse_milliseconds, COUNTING(interval_us)},
    {0, "interval-count", "N", "End after this many intervals, and end the command", option_count,
     COUNTING(interval_count)},
    {0, "timeout", "MS", "End after this many milliseconds, and end the command",
     parse_milliseconds, COUNTING(timeout_us)},
    {'D', "delay", "MS", "Start counting after this many milliseconds; -1 waits to be told",
     option_delay, COUNTING(delay_us)},
    {0, "control", "fifo:CTL[,ACK]", "Obey enable, disable and stop from there, or from fd:N[,M]",
     option_string, COUNTING(control)},
    {0, "toggle-signal", "SIGNAL", "Pause or resume whenever sonde is sent this signal",
     option_signal, COUNTING(scope.toggle_signal)},
    {'A', "no-aggr", NULL, "Give each CPU its own row; needs -a, -C or -G", option_flag,
     offsetof(Settings, by_cpu)},
    {0, "per-thread", NULL, "Give each thread its own row; needs -p, -t, -u or -a", option_flag,
     offsetof(Settings, by_thread)},
    {'x', "field-separator", "TEXT", "Print values with this between them, for a program to read",
     parse_separator, offsetof(Settings, layout.separator)},
    {'j', "json-output", NULL, "Print a line of JSON for each row", option_flag,
     offsetof(Settings, layout.json)},
    {'o', "output", "FILE", "Write to this file, or - for standard output (default: stderr)",
     option_string, offsetof(Settings, output)},
    {0, "append", NULL, "Add to that file", option_flag, offsetof(Settings, append)},
    {0, "log-fd", "N", "Write to this descriptor", option_count, offsetof(Settings, log_fd)},
    {'n', "null", NULL, "Count nothing, and only time the command", option_flag,
     offsetof(Settings, no_events)},
    {'q', "quiet", NULL, "Print no warnings", option_flag, offsetof(Settings, quiet)},
    {0},
};

static const Option perf_options[] = {
    {'B', "big-num", .parse = option_flag, .field = offsetof(Settings, layout.group_digits)},
    {'v', "verbose", .parse = option_ignored},
    {0, "hybrid-merge", .parse = option_ignored},
    {0, "scale", .parse = option_ignored},
    {0, "bpf-counters", .parse = option_ignored},
    {'M', "metrics", "LIST", .parse = option_unsupported},
    {'b', "bpf-prog", "ID", .parse = option_unsupported},
    {'S', "sync", .parse = option_unsupported},
    {'T', "transaction", .parse = option_unsupported},
    {0, "for-each-cgroup", "LIST", .parse = option_unsupported},
    {0, "interval-clear", .parse = option_unsupported},
    {0, "metric-only", .parse = option_unsupported},
    {0, "no-merge", .parse = option_unsupported},
    {0, "no-scale", .parse = option_unsupported},
    {0, "per-core", .parse = option_unsupported},
    {0, "per-die", .parse = option_unsupported},
    {0, "per-node", .parse = option_unsupported},
    {0, "per-socket", .parse = option_unsupported},
    {0, "post", "COMMAND", .parse = option_unsupported},
    {0, "pre", "COMMAND", .parse = option_unsupported},
    {0, "summary", .parse = option_unsupported},
    {0, "table", .parse = option_unsupported},
    {0, "topdown", .parse = option_unsupported},
    {0},
};

static bool names_tasks(const ScopeOptions *scope)
{
    return scope->pids || scope->tids || scope->user;
}

static bool names_cpus(const ScopeOptions *scope)
{
    return !names_tasks(scope) && (scope->all_cpus || scope->cpus || scope->cgroups);
}

static bool check_options(const Settings *settings, GError **error)
{
    const CountingOptions *counting = &settings->counting;
    const ScopeOptions *scope = &counting->scope;
    bool all_threads = scope->all_cpus && !scope->cpus && !scope->cgroups;
    const struct {
        bool broken;
        const char *message;
    } rules[] = {
        {settings->layout.json && settings->layout.separator,
         "-x and -j both choose a format; give only one"},
        {settings->by_cpu && settings->by_thread,
         "-A and --per-thread both split the counts; give only one"},
        {settings->by_cpu && !names_cpus(scope), "-A splits whole CPUs; use it with -a, -C or -G"},
        {settings->by_thread && !names_tasks(scope) && !all_threads,
         "--per-thread splits threads that already run; use it with -p, -t, -u or -a"},
        {counting->runs != 1 && !scope->command, "-r repeats a command; give one"},
        {counting->runs != 1 && (counting->interval_us || counting->timeout_us),
         "-r gives the mean of whole runs; leave out -I and --timeout"},
        {counting->interval_count && !counting->interval_us, "--interval-count needs -I"},
        {counting->delay_us < 0 && !counting->control && !scope->toggle_signal,
         "-D -1 waits to be told to start; add --control or --toggle-signal"},
        {settings->no_events && (settings->events.specs || settings->detail),
         "-n counts nothing; leave out -e and -d"},
        {settings->output && settings->log_fd != STDERR_FILENO,
         "-o and --log-fd both say where to write; give only one"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        if (rules[i].broken)
            return error_set(error, "%s", rules[i].message);
    }
    return true;
}

static bool choose_events(Settings *settings, GError **error)
{
    static const char *const details[] = {
        "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
        ("L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,"
         "iTLB-load-misses"),
        "L1-dcache-prefetches,L1-dcache-prefetch-misses",
    };
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (!settings->events.specs && !settings->no_events) {
        bool of_cpus = names_cpus(&settings->counting.scope) && !settings->by_thread;
        g_strv_builder_add(builder, of_cpus ? "cpu-clock" : "task-clock");
        g_strv_builder_add(builder, "context-switches,cpu-migrations,page-faults,cycles,"
                                    "instructions,branches,branch-misses");
    }
    for (size_t i = 0; i < MIN(settings->detail, G_N_ELEMENTS(details)); i++)
        g_strv_builder_add(builder, details[i]);
    if (!settings->events.specs)
        settings->events.specs = event_specs_new();
    g_auto(GStrv) lists = g_strv_builder_end(builder);
    for (char **list = lists; *list; list++) {
        if (!event_specs_parse(settings->events.specs, *list, error))
            return false;
    }
    return true;
}

/* perf has commands of these names within stat. A program of such a name is still run. */
static bool check_command(const char *name, GError **error)
{
    if (g_strcmp0(name, "record") != 0 && g_strcmp0(name, "report") != 0)
        return true;
    g_autofree char *program = g_find_program_in_path(name);
    return program ||
           error_set(error,
                     "sonde does not have perf's 'stat %s'; keep counts with -o and -x or -j",
                     name);
}

static bool settle_options(Settings *settings, const Invocation *invocation, GError **error)
{
    CountingOptions *counting = &settings->counting;
    if (!check_command(invocation->operands[0], error) ||
        !targets_settle(&counting->scope, invocation, error) || !check_options(settings, error) ||
        !choose_events(settings, error))
        return false;
    for (guint i = 0; i < settings->events.specs->len; i++) {
        if (event_is_timer(event_spec_at(settings->events.specs, i)))
            return error_set(error, "timer can only be recorded; count task-clock instead");
    }
    counting->specs = settings->events.specs;
    if (settings->by_cpu || settings->by_thread)
        counting->split = settings->by_cpu ? COUNTS_BY_CPU : COUNTS_BY_THREAD;
    settings->layout.repeated = counting->runs != 1;
    return true;
}

static bool writes_a_file(const Settings *settings)
{
    return settings->output && !g_str_equal(settings->output, "-");
}

/* A file is emptied only later, so that a failure to start costs no earlier result. */
static int open_output(const Settings *settings, GError **error)
{
    int given = settings->output ? STDOUT_FILENO : (int)settings->log_fd;
    int fd = writes_a_file(settings)
                 ? open(settings->output, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)
                 : fcntl(given, F_DUPFD_CLOEXEC, 0);
    if (fd < 0 && settings->output)
        error_format(error, 0, "cannot write %s: %s; choose another place with -o",
                     settings->output, g_strerror(errno));
    else if (fd < 0)
        error_format(error, 0, "--log-fd: %u is not an open descriptor", settings->log_fd);
    return fd;
}

/* False if it had been done before. */
static bool begin_output(Printer *printer)
{
    const Settings *settings = printer->settings;
    if (!settings->quiet)
        terminal_warn(printer->diagnostics);
    if (printer->has_begun)
        return false;
    printer->has_begun = true;
    if (!writes_a_file(settings))
        return true;
    if (!settings->append && ftruncate(printer->output.fd, 0) != 0 && errno != EINVAL)
        printer->output.failure = errno;
    time_t now = time(NULL);
    char date[32];
    if (!settings->layout.json)
        output_format(&printer->output, "# started on %s\n", ctime_r(&now, date));
    return true;
}

static bool print_interval(void *data, const CountTable *table, int64_t time_ns)
{
    Printer *printer = data;
    bool is_first = begin_output(printer);
    counts_print_interval(&printer->output, &printer->settings->layout, table, time_ns, is_first);
    return output_flush(&printer->output, NULL);
}

static void print_totals(Printer *printer, Counting *counting)
{
    const Scope *scope = counting_scope(counting);
    g_autofree char *target = scope_describe(scope);
    g_autofree char *quoted = g_strdup_printf("'%s'", target);
    begin_output(printer);
    counts_print(&printer->output, &printer->settings->layout, counting_table(counting),
                 scope->kind == SCOPE_OF_COMMAND ? quoted : target);
}

static int count(Printer *printer, Counting *counting, GError **error)
{
    const Settings *settings = printer->settings;
    const CountingOptions *wanted = &settings->counting;
    Scope *scope = counting_scope(counting);
    bool chatty = !settings->quiet && isatty(STDERR_FILENO);
    if (chatty && !wanted->scope.command && !wanted->timeout_us && !wanted->interval_us) {
        g_autofree char *target = scope_describe(scope);
        terminal_say("counting %s; Ctrl-C ends it", target);
    }
    bool counted = counting_run(counting, print_interval, printer, error);
    if (!wanted->interval_us && counting_table(counting)->elapsed_ns.count)
        print_totals(printer, counting);
    if (!counted) {
        output_flush(&printer->output, NULL);
        return targets_failure_status(*error);
    }
    bool written = output_flush(&printer->output, error);
    int32_t running = chatty ? scope_running_command(scope) : 0;
    if (running)
        terminal_say("counting has ended; waiting for the program (pid %d)", running);
    Outcome outcome = counting_await_command(counting);
    return written ? targets_conclude(outcome) : EXIT_FAILURE;
}

static int run(void *data, const Invocation *invocation, GError **error)
{
    Settings *settings = data;
    if (!settle_options(settings, invocation, error))
        return EXIT_USAGE;
    g_auto(Descriptor) fd = open_output(settings, error);
    if (fd < 0)
        return EXIT_FAILURE;
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    g_autoptr(Counting) counting = counting_new(&settings->counting, diagnostics, error);
    if (!counting)
        return targets_failure_status(*error);
    Printer printer = {settings, diagnostics};
    output_init(&printer.output, fd, writes_a_file(settings) ? settings->output : "the counts");
    int status = count(&printer, counting, error);
    output_clear(&printer.output);
    return status;
}

static void clear(void *data)
{
    Settings *settings = data;
    targets_clear(&settings->counting.scope, &settings->events);
}

static const Settings defaults = {
    .counting.runs = 1,
    .layout.group_digits = true,
    .log_fd = STDERR_FILENO,
};

const Command stat_command = {
    .name = "stat",
    .summary = "Count the events of a command, a process or the whole system",
    .operands = "COMMAND [ARGUMENT]...",
    .examples = "sonde stat ./app --its-flag\n"
                "sonde stat -r 10 -e cycles,instructions ./app\n"
                "sonde stat -p 1234 --per-thread sleep 10\n"
                "sudo sonde stat -e 'syscalls:sys_enter_*' ./app\n"
                "sudo sonde stat -a -A -I 1000 -x,\n",
    .groups = {{event_options, offsetof(Settings, events)},
               {options},
               {target_options, offsetof(Settings, counting.scope)},
               {perf_options}},
    .defaults = &defaults,
    .settings_size = sizeof(Settings),
    .run = run,
    .clear = clear,
};
