#include "views/text/evlist.h"

#include "cli/input.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct {
    InputSettings input;
    EvlistOptions list;
} Settings;

static const Option options[] = {
    {'v', "verbose", NULL, "Show every field of each event's attribute", option_flag,
     offsetof(Settings, list.verbose)},
    {'F', "freq", NULL, "Show each event's frequency or period", option_flag,
     offsetof(Settings, list.frequency)},
    {'g', "group", NULL, "Show one line for each group", option_flag,
     offsetof(Settings, list.groups)},
    {0, "trace-fields", .parse = option_unsupported},
    {0},
};

static int run(void *data, const Invocation *invocation, GError **error)
{
    Settings *settings = data;
    g_autoptr(Recording) recording = input_open(&settings->input, (Naming){0}, error);
    if (!recording || !recording_read_header(recording, error))
        return EXIT_FAILURE;
    g_auto(Output) output = {0};
    output_init(&output, STDOUT_FILENO, "standard output");
    evlist_print(recording_header(recording), &settings->list, &output);
    terminal_warn(recording_diagnostics(recording));
    return output_flush(&output, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const Command evlist_command = {
    .name = "evlist",
    .summary = "List the events in a recording",
    .examples = "sonde evlist\n"
                "sonde evlist -v -i other.data\n",
    .groups = {{input_options, offsetof(Settings, input)}, {options}},
    .defaults = &(const Settings){.input = INPUT_DEFAULTS},
    .settings_size = sizeof(Settings),
    .run = run,
};
