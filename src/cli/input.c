#include "cli/input.h"

const Option input_options[] = {
    {'i', "input", "FILE", "Read this recording, or - for standard input (default: perf.data)",
     option_string, offsetof(InputSettings, path)},
    {'f', "force", NULL, "Read a recording that belongs to someone else", option_flag,
     offsetof(InputSettings, force)},
    {0, "max-stack", "N", "Keep only N frames of each stack, from the leaf", option_count,
     offsetof(InputSettings, max_stack)},
    {0, "inline", NULL, "Show inlined calls (default); --no-inline leaves them out", option_flag,
     offsetof(InputSettings, inlines)},
    {0, "symfs", "FOLDER", "Find the recorded machine's files under this folder", option_string,
     offsetof(InputSettings, search.symfs)},
    {0, "kallsyms", "FILE", "Name kernel functions from this copy of /proc/kallsyms", option_string,
     offsetof(InputSettings, search.kallsyms)},
    {0},
};

const Option vmlinux_options[] = {
    {'k', "vmlinux", "FILE", "Name kernel functions from this file", option_string,
     offsetof(InputSettings, search.vmlinux)},
    {0},
};

Recording *input_open(InputSettings *settings, Naming naming, GError **error)
{
    naming.inlines &= settings->inlines;
    RecordingOptions options = {
        .path = settings->path,
        .force = settings->force,
        .max_stack = settings->max_stack,
        .naming = naming,
        .search = settings->search,
        .progress = settings->hide_progress ? NULL : progress_line_init(&settings->progress),
    };
    return recording_open(&options, error);
}

void input_print_notices(Recording *recording)
{
    Health health = health_assess(recording);
    if (health.samples == 0)
        diagnostics_add(recording_diagnostics(recording), "the recording has no samples");
    terminal_warn(recording_diagnostics(recording));
}
