#include "cli/input.h"
#include "object/elf_file.h"
#include "stream/host.h"
#include "views/output.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct {
    InputSettings input;
    bool kernel;
    bool with_hits;
} Settings;

static const Option options[] = {
    {'H', "with-hits", NULL, "List only the objects that samples were taken in or passed through",
     option_flag, offsetof(Settings, with_hits)},
    {'k', "kernel", NULL, "Show the running kernel's build id", option_flag,
     offsetof(Settings, kernel)},
    {0},
};

static void print_entry(Output *output, GHashTable *printed, const BuildId *id, const char *path)
{
    char *key = g_strconcat(build_id_text(id).text, " ", path, NULL);
    if (!g_hash_table_add(printed, key) || id->size == 0)
        return;
    output_format(output, "%-40s ", build_id_text(id).text);
    output_name(output, path, 0);
    output_text(output, "\n");
}

/* The header's table may be absent or partial, since map records carry ids as well. */
static bool list_recording(Settings *settings, Output *output, GError **error)
{
    g_autoptr(Recording) recording = input_open(&settings->input, (Naming){0}, error);
    if (!recording || !recording_gather_frames(recording, error))
        return false;
    g_autoptr(GHashTable) printed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const GArray *table = recording_header(recording)->build_ids;
    for (guint i = 0; !settings->with_hits && i < table->len; i++) {
        const BuildIdEntry *entry = &g_array_index(table, BuildIdEntry, i);
        print_entry(output, printed, &entry->id, entry->path);
    }
    g_autoptr(GPtrArray) objects = recording_objects_hit(recording);
    for (guint i = 0; i < objects->len; i++) {
        const ObjectKey *key = object_key(g_ptr_array_index(objects, i));
        print_entry(output, printed, &key->build_id, key->path);
    }
    return true;
}

static bool list(Settings *settings, Output *output, GError **error)
{
    g_autoptr(ElfFile) binary = elf_file_open(settings->input.path, ELF_ACCESS_MAP);
    if (!settings->kernel && !binary)
        return list_recording(settings, output, error);
    BuildId id = settings->kernel ? host_kernel_build_id() : binary->build_id;
    if (id.size == 0)
        return error_set(error, "%s has no build id; link it with --build-id",
                         settings->kernel ? "the running kernel" : settings->input.path);
    output_format(output, "%s\n", build_id_text(&id).text);
    return true;
}

static int run(void *data, const Invocation *invocation, GError **error)
{
    g_auto(Output) output = {0};
    output_init(&output, STDOUT_FILENO, "standard output");
    return list(data, &output, error) && output_flush(&output, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const Command buildid_list_command = {
    .name = "buildid-list",
    .summary = "List the build ids in a recording, or show an ELF file's",
    .examples = "sonde buildid-list\n"
                "sonde buildid-list -i /usr/bin/python3\n",
    .groups = {{input_options, offsetof(Settings, input)}, {options}},
    .defaults = &(const Settings){.input = INPUT_DEFAULTS},
    .settings_size = sizeof(Settings),
    .run = run,
};
