#include "cli/input.h"
#include "views/export/folded.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const char *name;
    void (*print)(const Profile *profile, Output *output);
} Format;

static const Format formats[] = {
    {"folded", folded_print},
};

typedef struct {
    InputSettings input;
    const Format *format;
    const char *output_path;
} Settings;

static bool parse_format(void *field, const char *value, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        *(const Format **)field = &formats[i];
        if (g_str_equal(value, formats[i].name))
            return true;
    }
    return error_set(error, "there is no format '%s'; use folded", value);
}

static const Option options[] = {
    {0, "format", "FORMAT", "folded: one root;...;leaf VALUE line a stack (default)", parse_format,
     offsetof(Settings, format)},
    {'o', "output", "FILE", "Write to this file (default: standard output)", option_string,
     offsetof(Settings, output_path)},
    {0},
};

static bool is_same_file(const char *first, const char *second)
{
    struct stat a;
    struct stat b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static bool write_export(const Settings *settings, const Profile *profile, GError **error)
{
    const char *path = settings->output_path;
    bool to_stdout = g_str_equal(path, "-");
    if (!to_stdout && is_same_file(path, settings->input.path))
        return error_set(error, "%s is the recording itself; name another file with -o", path);
    int fd = to_stdout ? STDOUT_FILENO : open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_set(error, "cannot create %s: %s; name another file with -o", path,
                         g_strerror(errno));
    g_auto(Output) output = {0};
    output_init(&output, fd, to_stdout ? "standard output" : path);
    settings->format->print(profile, &output);
    bool written = output_flush(&output, error);
    if (!to_stdout)
        close(fd);
    return written;
}

static int run(void *data, const Invocation *invocation, GError **error)
{
    Settings *settings = data;
    g_autoptr(Recording) recording = input_open(&settings->input, (Naming){.inlines = true}, error);
    g_autoptr(Profile) profile = recording ? profile_load(recording, error) : NULL;
    if (!profile || !write_export(settings, profile, error))
        return EXIT_FAILURE;
    input_print_notices(recording);
    return EXIT_SUCCESS;
}

const Command export_command = {
    .name = "export",
    .summary = "Write a recording in another tool's format",
    .examples = "sonde export --format folded | flamegraph.pl > flame.svg\n"
                "sonde export --format folded --no-inline -o stacks.folded\n",
    .groups = {{input_options, offsetof(Settings, input)},
               {vmlinux_options, offsetof(Settings, input)},
               {options}},
    .defaults = &(const Settings){.input = INPUT_DEFAULTS, .format = formats, .output_path = "-"},
    .settings_size = sizeof(Settings),
    .run = run,
};
