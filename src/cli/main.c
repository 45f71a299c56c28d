#include "cli/commands.h"
#include "cli/config.h"
#include "cli/config_keys.h"
#include "cli/options.h"
#include "cli/terminal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static void print_overview(Output *output)
{
    output_text(output, "Usage: sonde COMMAND [options]\n\n"
                        "A profiler for Linux. To find out why a program is slow:\n\n"
                        "  sonde record ./app\n"
                        "  sonde report\n\n"
                        "Commands:\n");
    for (size_t i = 0; commands[i]; i++)
        output_format(output, "  %-15s%s\n", commands[i]->name, commands[i]->summary);
    output_text(output,
                "\n'sonde COMMAND --help' gives a command's options, and so does its man page.\n"
                "Any other COMMAND runs the program sonde-COMMAND from PATH.\n");
}

/* Hotspot looks for perf's lines to learn what it may ask for. sonde has no optional parts. */
static void print_version(Output *output, bool with_features)
{
    static const char *const features[] = {"bpf", "dwarf", "libelf", "libtraceevent", "zstd"};
    output_text(output, "sonde version " SONDE_VERSION "\n");
    for (size_t i = 0; with_features && i < G_N_ELEMENTS(features); i++)
        output_format(output, "%22s: [ on  ]\n", features[i]);
}

/* The command line is read twice: first to learn whether and how to read the configuration, and
 * then on top of that. */
static int run_command(const Command *command, char **argv, char **arguments, Output *output,
                       GError **error)
{
    Parsed parsed;
    if (!options_preview(command, arguments, &parsed, error))
        return EXIT_USAGE;
    if (parsed.wants_help) {
        options_print_help(command, output);
        return EXIT_SUCCESS;
    }
    g_autofree void *settings = g_memdup2(command->defaults, command->settings_size);
    g_autoptr(Config) config = NULL;
    if (config_keys_concern(command)) {
        config = config_load(parsed.forced, error);
        if (!config)
            return EXIT_FAILURE;
        config_apply(config, command, settings);
    }
    int status = options_parse(command, arguments, settings, &parsed, error)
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

static bool asks_for_help(const char *word)
{
    return is_one_of(word, "help", "--help", "-h");
}

static int dispatch(int argc, char **argv, Output *output, GError **error)
{
    const char *word = argc > 1 ? argv[1] : "help";
    if (is_one_of(word, "version", "--version", "-v")) {
        print_version(output, argc > 2 && g_str_equal(argv[2], "--build-options"));
        return EXIT_SUCCESS;
    }
    bool wants_help = asks_for_help(word);
    if (wants_help && (argc <= 2 || asks_for_help(argv[2]) || g_str_equal(argv[2], "version"))) {
        print_overview(output);
        return argc > 1 ? EXIT_SUCCESS : EXIT_USAGE;
    }
    char **arguments = argv + (wants_help ? 2 : 1);
    const Command *command = commands_take(&arguments);
    if (!command && wants_help)
        return commands_run_external((char *[]){arguments[0], "--help", NULL}, error);
    if (!command)
        return commands_run_external(arguments, error);
    if (wants_help) {
        options_print_help(command, output);
        return EXIT_SUCCESS;
    }
    int status = run_command(command, argv, arguments, output, error);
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
