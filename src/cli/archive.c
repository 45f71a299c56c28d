#include "cli/input.h"
#include "profile/packing.h"

#include <stdlib.h>

typedef struct {
    InputSettings input; /* First, for the operand. */
    const char *output;
    bool sources;
} Settings;

static const Option options[] = {
    {'o', "output", "FILE", "Write to this file (default: the recording's name with .tar.zst)",
     option_string, offsetof(Settings, output)},
    {0, "sources", NULL, "Pack the source files that samples passed through as well", option_flag,
     offsetof(Settings, sources)},
    {0},
};

static bool settle_paths(const Settings *settings, char **output, GError **error)
{
    if (settings->input.path_count > 1)
        return error_set(error, "unexpected '%s'; give one recording", settings->input.paths[1]);
    const char *input = settings->input.path;
    size_t length = strlen(input);
    while (length > 1 && input[length - 1] == '/')
        length--;
    *output = settings->output ? g_strdup(settings->output)
                               : g_strdup_printf("%.*s.tar.zst", (int)length, input);
    struct stat status;
    if (g_str_equal(input, "-") || g_str_equal(*output, "-") ||
        (stat(input, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
        return error_set(error, "an archive is not made from or into a pipe; name files");
    return input_check_output(&settings->input, *output, error);
}

static int run(void *data, const Invocation *invocation, GError **error)
{
    Settings *settings = data;
    g_autofree char *output = NULL;
    if (!settle_paths(settings, &output, error))
        return EXIT_USAGE;
    g_autoptr(GHashTable) used = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    settings->input.search.used = used;
    g_autoptr(Recording) recording =
        input_open(&settings->input, (Naming){.inlines = true, .lines = true}, error);
    size_t count;
    if (!recording || !packing_write(recording, output, settings->sources, &count, error))
        return EXIT_FAILURE;
    terminal_warn(recording_diagnostics(recording));
    terminal_say("packed %zu file%s into %s; any command reads it with -i", count,
                 count == 1 ? "" : "s", output);
    return EXIT_SUCCESS;
}

const Command archive_command = {
    .name = "archive",
    .summary = "Pack a recording with the files that it uses, to be read anywhere",
    .operands = "[RECORDING]",
    .examples = "sonde archive\n"
                "sonde archive --sources -i slow.data -o slow.tar.zst\n",
    .groups = {{input_options, offsetof(Settings, input)},
               {vmlinux_options, offsetof(Settings, input)},
               {options}},
    .defaults = &(const Settings){.input = INPUT_DEFAULTS},
    .settings_size = sizeof(Settings),
    .run = run,
    .take_operand = option_input,
};
