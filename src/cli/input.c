#include "cli/input.h"

#include <sys/stat.h>
#include <unistd.h>

bool option_search_rule(void *field, const char *value, GError **error)
{
    const char **rules = field;
    guint count = g_strv_length((char **)rules);
    if (count == SEARCH_MAX_RULES)
        return error_set(error, "it can be given at most %d times", SEARCH_MAX_RULES);
    rules[count] = value;
    return true;
}

bool option_path_map(void *field, const char *value, GError **error)
{
    const char *equals = strchr(value, '=');
    if (!equals || equals == value || !equals[1])
        return error_set(error, "'%s' is not OLD=NEW, as in /build/app=/home/me/app", value);
    return option_search_rule(field, value, error);
}

bool option_input(void *field, const char *path, GError **error)
{
    InputSettings *settings = field;
    if (settings->path_count == INPUTS_LIMIT)
        return error_set(error, "at most %d recordings can be read at once", INPUTS_LIMIT);
    settings->paths[settings->path_count++] = path;
    settings->path = settings->paths[0];
    return true;
}

bool input_check_output(const InputSettings *settings, const char *path, GError **error)
{
    struct stat output;
    if (stat(path, &output) != 0)
        return true;
    for (uint32_t i = 0; i < input_count(settings); i++) {
        const char *name = input_path(settings, i);
        struct stat input;
        if ((g_str_equal(name, "-") ? fstat(STDIN_FILENO, &input) : stat(name, &input)) == 0 &&
            input.st_dev == output.st_dev && input.st_ino == output.st_ino)
            return error_set(error, "%s is the recording itself; name another file with -o", path);
    }
    return true;
}

const Option input_options[] = {
    {'i', "input", "FILE",
     "Read this recording or archive, or - for standard input (default: perf.data)", option_input},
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
    {0, "path-map", "OLD=NEW", "Find what was under the folder OLD under NEW", option_path_map,
     offsetof(InputSettings, search.path_maps)},
    {0, "source-path", "FOLDER", "Look for source files under this folder too", option_search_rule,
     offsetof(InputSettings, search.source_paths)},
    {0, "buildid-dir", "FOLDER", NULL, option_string, offsetof(InputSettings, cache.folder)},
    {0},
};

const Option vmlinux_options[] = {
    {'k', "vmlinux", "FILE", "Name kernel functions from this file", option_string,
     offsetof(InputSettings, search.vmlinux)},
    {0},
};

Recording *input_open_one(InputSettings *settings, uint32_t index, Naming naming, GError **error)
{
    naming.inlines &= settings->inlines;
    RecordingOptions options = {
        .path = input_path(settings, index),
        .force = settings->force,
        .max_stack = settings->max_stack,
        .naming = naming,
        .search = settings->search,
        .cache = settings->cache,
        .progress = settings->hide_progress ? NULL : progress_line_init(&settings->progress),
    };
    return recording_open(&options, error);
}

Recording *input_open(InputSettings *settings, Naming naming, GError **error)
{
    if (input_count(settings) == 1)
        return input_open_one(settings, 0, naming, error);
    error_format(error, 0, "this looks at one recording at a time; give only one -i");
    return NULL;
}

void input_print_notices(Recording *recording)
{
    Health health = health_assess(recording);
    if (health.samples == 0 && !health.has_sums)
        diagnostics_add(recording_diagnostics(recording), "the recording has no samples");
    terminal_warn(recording_diagnostics(recording));
}
