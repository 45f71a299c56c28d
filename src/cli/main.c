#include "cli/config.h"
#include "cli/options.h"
#include "cli/terminal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static const Command *const commands[] = {
    &record_command, &report_command,  &annotate_command,     &diff_command,
    &html_command,   &script_command,  &stat_command,         &top_command,
    &list_command,   &probe_command,   &export_command,       &timechart_command,
    &evlist_command, &archive_command, &buildid_list_command, &buildid_cache_command,
    &config_command, &doctor_command,
};

static const Command *find_command(const char *name, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (g_str_equal(name, commands[i]->name))
            return commands[i];
    }
    error_format(error, 0, "unknown %s '%s'; see 'sonde --help'",
                 name[0] == '-' ? "option" : "command", name);
    return NULL;
}

static void print_overview(Output *output)
{
    output_text(output, "Usage: sonde COMMAND [options]\n\n"
                        "A profiler for Linux. To find out why a program is slow:\n\n"
                        "  sonde record ./app\n"
                        "  sonde report\n\n"
                        "Commands:\n");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        output_format(output, "  %-15s%s\n", commands[i]->name, commands[i]->summary);
    output_text(output, "\n'sonde COMMAND --help' gives a command's options.\n");
}

/* Hotspot looks for perf's lines to learn what it may ask for. sonde has no optional parts. */
static void print_version(Output *output, bool with_features)
{
    static const char *const features[] = {"bpf", "dwarf", "libelf", "libtraceevent", "zstd"};
    output_text(output, "sonde version " SONDE_VERSION "\n");
    for (size_t i = 0; with_features && i < G_N_ELEMENTS(features); i++)
        output_format(output, "%22s: [ on  ]\n", features[i]);
}

/* What follows the command's name, of one word or two. */
static char **arguments_of(const Command *command, char **argv)
{
    return argv + (strchr(command->name, ' ') ? 3 : 2);
}

/* The command line is read twice: first to learn whether and how to read the configuration, and
 * then on top of that. */
static bool preview(const Command *command, char **argv, Parsed *parsed, GError **error)
{
    g_autofree void *settings = g_memdup2(command->defaults, command->settings_size);
    bool valid = options_parse(command, arguments_of(command, argv), settings, parsed, error);
    if (command->clear)
        command->clear(settings);
    return valid;
}

static int run_command(const Command *command, char **argv, Output *output, GError **error)
{
    Parsed parsed;
    if (!preview(command, argv, &parsed, error))
        return EXIT_USAGE;
    if (parsed.wants_help) {
        options_print_help(command, output);
        return EXIT_SUCCESS;
    }
    g_autofree void *settings = g_memdup2(command->defaults, command->settings_size);
    g_autoptr(Config) config = NULL;
    if (command != &config_command) {
        config = config_load(parsed.forced, error);
        if (!config)
            return EXIT_FAILURE;
        config_apply(config, command, settings);
    }
    int status = options_parse(command, arguments_of(command, argv), settings, &parsed, error)
                     ? command->run(settings, &(Invocation){argv, parsed.operands}, error)
                     : EXIT_USAGE;
    if (command->clear)
        command->clear(settings);
    return status;
}

static bool is_one_of(const char *word, const char *first, const char *second, const char *third)
{
    return g_str_equal(word, first) || g_str_equal(word, second) || g_str_equal(word, third);
}

static int dispatch(int argc, char **argv, Output *output, GError **error)
{
    const char *word = argc > 1 ? argv[1] : "help";
    if (is_one_of(word, "version", "--version", "-v")) {
        print_version(output, argc > 2 && g_str_equal(argv[2], "--build-options"));
        return EXIT_SUCCESS;
    }
    bool wants_help = is_one_of(word, "help", "--help", "-h");
    if (wants_help && argc <= 2) {
        print_overview(output);
        return argc > 1 ? EXIT_SUCCESS : EXIT_USAGE;
    }
    const Command *command = find_command(wants_help ? argv[2] : word, error);
    if (!command)
        return EXIT_USAGE;
    const Command *inner = command->subcommand;
    if (inner && g_strcmp0(argv[wants_help ? 3 : 2], strchr(inner->name, ' ') + 1) == 0)
        command = inner;
    if (wants_help) {
        options_print_help(command, output);
        return EXIT_SUCCESS;
    }
    int status = run_command(command, argv, output, error);
    if (command->error_status && (*error || !output_flush(output, error)))
        return command->error_status;
    return *error && terminal_blames_usage(*error) ? EXIT_USAGE : status;
}

/* Otherwise a file would take a closed stream's place, and messages would land in it. The stand-ins
 * cannot be written to, and a command that sonde starts finds those streams closed. */
static void reserve_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
    }
}

int main(int argc, char **argv)
{
    reserve_standard_streams();
    g_autoptr(GError) error = NULL;
    g_auto(Output) output = {0};
    output_init(&output, STDOUT_FILENO, "standard output");
    int status = dispatch(argc, argv, &output, &error);
    if (!error && !output_flush(&output, &error))
        status = EXIT_FAILURE;
    if (error)
        terminal_say_error(error);
    return status;
}
