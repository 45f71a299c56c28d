#include "cli/config.h"

#include "base/config_file.h"
#include "base/installation.h"
#include "cli/config_keys.h"
#include "views/output.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct {
    const char *name;
    const char *value;
} Default;

struct Config {
    GArray *defaults; /* Of Default, all valid. A later one overrides. */
    GStringChunk *strings;
};

static const char *named_path(const char *variable)
{
    const char *path = g_getenv(variable);
    return path && *path ? path : NULL;
}

static char *system_path(const char *name)
{
    const char *folder = config_absolute_variable("SONDE_SYSCONFDIR");
    g_autofree char *installed = installation_config_folder();
    return g_build_filename(folder ? folder : installed, name, NULL);
}

/* NULL when there is no such folder. */
static char *path_under(const char *variable, const char *name)
{
    const char *folder = config_absolute_variable(variable);
    return folder ? g_build_filename(folder, name, NULL) : NULL;
}

static char *user_path(void)
{
    char *path = path_under("XDG_CONFIG_HOME", "sonde/config");
    return path ? path : path_under("HOME", ".config/sonde/config");
}

static bool check_syntax(const ConfigFile *file, GError **error)
{
    return !file->bad_line ||
           error_set(error, "%s:%u: expected [SECTION], or KEY = VALUE in a section", file->path,
                     file->bad_line);
}

/* Of perf's files, whatever sonde cannot use is passed over. */
static bool add_file(Config *config, const char *path, bool is_perfs, bool force, GError **error)
{
    if (!path)
        return true;
    g_autoptr(ConfigFile) file = config_file_read(path, force, error);
    if (!file || (!is_perfs && !check_syntax(file, error)))
        return false;
    GError **complaint = is_perfs ? NULL : error;
    for (guint i = 0; i < file->entries->len; i++) {
        const ConfigEntry *entry = &g_array_index(file->entries, ConfigEntry, i);
        const ConfigKey *key = config_key_find(entry->key, complaint);
        if (key && (!is_perfs || config_key_is_shared(key)) &&
            config_key_check(key, entry->value, complaint)) {
            Default added = {g_string_chunk_insert(config->strings, entry->key),
                             g_string_chunk_insert(config->strings, entry->value)};
            g_array_append_val(config->defaults, added);
        } else if (!is_perfs) {
            g_prefix_error(error, "%s:%u: ", path, entry->line);
            return false;
        }
    }
    return true;
}

static bool add_perf_files(Config *config, bool force, GError **error)
{
    const char *named = named_path("PERF_CONFIG");
    if (named)
        return add_file(config, named, true, force, error);
    g_autofree char *system = system_path("perfconfig");
    g_autofree char *user = path_under("HOME", ".perfconfig");
    return add_file(config, system, true, force, error) &&
           add_file(config, user, true, force, error);
}

static bool add_own_files(Config *config, bool force, GError **error)
{
    const char *named = named_path("SONDE_CONFIG");
    if (named && !g_file_test(named, G_FILE_TEST_EXISTS))
        return error_set(error, "SONDE_CONFIG names %s, which does not exist", named);
    if (named)
        return add_file(config, named, false, force, error);
    g_autofree char *system = system_path("sondeconfig");
    g_autofree char *user = user_path();
    return add_file(config, system, false, force, error) &&
           add_file(config, user, false, force, error);
}

static Config *config_new(void)
{
    Config *config = g_new(Config, 1);
    *config = (Config){g_array_new(FALSE, FALSE, sizeof(Default)), g_string_chunk_new(256)};
    return config;
}

Config *config_load(bool force, GError **error)
{
    g_autoptr(Config) config = config_new();
    bool loaded = add_perf_files(config, force, error) && add_own_files(config, force, error);
    return loaded ? g_steal_pointer(&config) : NULL;
}

void config_free(Config *config)
{
    g_array_unref(config->defaults);
    g_string_chunk_free(config->strings);
    g_free(config);
}

void config_apply(Config *config, const Command *command, void *settings)
{
    for (guint i = 0; i < config->defaults->len; i++) {
        const Default *entry = &g_array_index(config->defaults, Default, i);
        config_key_apply(config_key_find(entry->name, NULL), entry->value, command, settings,
                         config->strings, NULL);
    }
    if (command->configured)
        command->configured(settings);
}

typedef struct {
    bool list;
    bool user;
    bool system;
    bool force;
} Settings;

static char *chosen_path(const Settings *settings, GError **error)
{
    const char *named = named_path("SONDE_CONFIG");
    if (settings->system)
        return system_path("sondeconfig");
    char *path = named && !settings->user ? g_strdup(named) : user_path();
    if (!path)
        error_format(error, 0, "there is no user's file; set HOME to an absolute path");
    return path;
}

static bool set_key(ConfigFile *file, const char *assignment, GError **error)
{
    const char *value = strchr(assignment, '=') + 1;
    g_autofree char *name = g_ascii_strdown(assignment, value - 1 - assignment);
    const ConfigKey *key = config_key_find(name, error);
    if (!key || !config_key_check(key, value, error))
        return false;
    if (strpbrk(value, "\r\n"))
        return error_set(error, "%s: a value must be one line", name);
    config_file_set(file, name, value);
    return true;
}

/* All or none. The file's other values are not checked, so that a bad one can be mended. */
static bool set_keys(const Settings *settings, char **operands, GError **error)
{
    g_autofree char *path = chosen_path(settings, error);
    g_autoptr(ConfigFile) file = path ? config_file_read(path, settings->force, error) : NULL;
    if (!file || !check_syntax(file, error))
        return false;
    for (char **operand = operands; *operand; operand++) {
        if (strchr(*operand, '=') && !set_key(file, *operand, error))
            return false;
    }
    return config_file_write(file, error);
}

static Config *load_chosen(const Settings *settings, GError **error)
{
    if (!settings->user && !settings->system)
        return config_load(settings->force, error);
    g_autoptr(Config) config = config_new();
    g_autofree char *path = chosen_path(settings, error);
    bool loaded = path && add_file(config, path, false, settings->force, error);
    return loaded ? g_steal_pointer(&config) : NULL;
}

/* The values that are in force: of the keys in `wanted`, or with NULL of all. */
static void print_values(const Config *config, const char *wanted, Output *output)
{
    g_autoptr(GHashTable) values = g_hash_table_new(g_str_hash, g_str_equal);
    const Default *all = (const Default *)config->defaults->data;
    for (guint i = 0; i < config->defaults->len; i++)
        g_hash_table_insert(values, (char *)all[i].name, (char *)all[i].value);
    for (guint i = 0; i < config->defaults->len; i++) {
        if (g_hash_table_lookup(values, all[i].name) == all[i].value &&
            (!wanted || g_str_equal(wanted, all[i].name)))
            output_format(output, "%s=%s\n", all[i].name, all[i].value);
    }
}

static bool show_keys(const Settings *settings, char **operands, GError **error)
{
    g_autoptr(Config) config = load_chosen(settings, error);
    if (!config)
        return false;
    g_auto(Output) output = {0};
    output_init(&output, STDOUT_FILENO, "standard output");
    if (!*operands)
        print_values(config, NULL, &output);
    for (char **operand = operands; *operand; operand++) {
        if (strchr(*operand, '='))
            continue;
        g_autofree char *name = g_ascii_strdown(*operand, -1);
        if (!config_key_find(name, error))
            return false;
        print_values(config, name, &output);
    }
    return output_flush(&output, error);
}

static int run(void *data, const Invocation *invocation, GError **error)
{
    const Settings *settings = data;
    char **operands = invocation->operands;
    if ((settings->user && settings->system) || (settings->list && *operands)) {
        error_format(error, 0, "give only one of %s",
                     settings->list && *operands ? "--list and keys" : "--user and --system");
        return EXIT_USAGE;
    }
    bool sets = false;
    bool shows = !*operands;
    for (char **operand = operands; *operand; operand++)
        *(strchr(*operand, '=') ? &sets : &shows) = true;
    bool done = (!sets || set_keys(settings, operands, error)) &&
                (!shows || show_keys(settings, operands, error));
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const Option options[] = {
    {'l', "list", NULL, "Show every key that is set (the default)", option_flag,
     offsetof(Settings, list)},
    {0, "user", NULL, "Use only your own file", option_flag, offsetof(Settings, user)},
    {0, "system", NULL, "Use only the system's file", option_flag, offsetof(Settings, system)},
    {'f', "force", NULL, "Read files that belong to someone else", option_flag,
     offsetof(Settings, force)},
    {0},
};

const Command config_command = {
    .name = "config",
    .summary = "Show or set the defaults of other commands",
    .operands = "[SECTION.KEY[=VALUE]]...",
    .examples = "sonde config record.freq=4999 report.children=false\n"
                "sonde config record.freq\n"
                "sonde config --system -l\n",
    .groups = {{options}},
    .defaults = &(const Settings){0},
    .settings_size = sizeof(Settings),
    .run = run,
};
