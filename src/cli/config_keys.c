#include "cli/config_keys.h"

#include "cli/options.h"

/* Turns a key's value into a long option, such as "--freq=99". NULL if the value is bad. */
typedef char *Spelling(const ConfigKey *key, const char *value, GError **error);

enum {
    SHARED = 1 << 0,        /* Also read from perf's files. */
    EVERY_COMMAND = 1 << 1, /* For each command that has the option. */
};

struct ConfigKey {
    const char *name;
    const Command *command;
    const char *option;
    Spelling *spell;
    unsigned flags;
    const char *words; /* The values that it takes, parted by ", ". */
};

const char *config_absolute_variable(const char *name)
{
    const char *value = g_getenv(name);
    return value && g_path_is_absolute(value) ? value : NULL;
}

static bool is_listed(const char *words, const char *value)
{
    g_auto(GStrv) list = g_strsplit(words, ", ", 0);
    return g_strv_contains((const char *const *)list, value);
}

static char *as_value(const ConfigKey *key, const char *value, GError **error)
{
    return g_strdup_printf("--%s=%s", key->option, value);
}

static char *as_switch(const ConfigKey *key, const char *value, GError **error)
{
    g_autofree char *word = g_ascii_strdown(value, -1);
    bool on = is_listed("true, yes, on, 1", word);
    if (on || is_listed("false, no, off, 0", word))
        return g_strconcat(on ? "--" : "--no-", key->option, NULL);
    error_format(error, 0, "'%s' is not true or false", value);
    return NULL;
}

static char *as_path(const ConfigKey *key, const char *value, GError **error)
{
    const char *home = config_absolute_variable("HOME");
    if (home && g_str_has_prefix(value, "~/"))
        return g_strdup_printf("--%s=%s%s", key->option, home, value + 1);
    if (g_path_is_absolute(value))
        return as_value(key, value, error);
    error_format(error, 0, "'%s' is not an absolute path", value);
    return NULL;
}

static char *as_cache_switch(const ConfigKey *key, const char *value, GError **error)
{
    return as_switch(key, g_str_equal(value, "cache") ? "on" : "off", error);
}

#define GRAPH(name, words)                                                                         \
    {                                                                                              \
        "call-graph." name, &report_command, "call-graph", as_value, SHARED, words                 \
    }

static const ConfigKey keys[] = {
    {"buildid.dir", &record_command, "buildid-dir", as_path, SHARED | EVERY_COMMAND},
    {"cache.size", &record_command, "cache-size", as_value, EVERY_COMMAND},
    {"call-graph.record-mode", &record_command, "call-graph", as_value, SHARED},
    {"call-graph.dump-size", &record_command, "stack-dump-size", as_value, SHARED},
    GRAPH("print-type", "graph, fractal, flat, folded, none"),
    GRAPH("order", "caller, callee"),
    GRAPH("sort-key", "function, srcline, address"),
    GRAPH("value", "percent, period, count"),
    {"call-graph.threshold", &report_command, "graph-threshold", as_value, SHARED},
    {"call-graph.print-limit", &report_command, "graph-print-limit", as_value, SHARED},
    {"record.build-id", &record_command, "buildid-cache", as_cache_switch, SHARED,
     "cache, no-cache, skip, mmap"},
    {"record.call-graph", &record_command, "call-graph", as_value, SHARED},
    {"record.compression-level", &record_command, "compression-level", as_value},
    {"record.freq", &record_command, "freq", as_value},
    {"record.mmap-pages", &record_command, "mmap-pages", as_value},
    {"record.sample-cpu", &record_command, "sample-cpu", as_switch},
    {"report.children", &report_command, "children", as_switch, SHARED},
    {"report.percent-limit", &report_command, "percent-limit", as_value, SHARED},
    {"report.sort_order", &report_command, "sort", as_value, SHARED},
    {"symbols.inline", &report_command, "inline", as_switch, EVERY_COMMAND},
    {"symbols.symfs", &report_command, "symfs", as_path, EVERY_COMMAND},
};

const ConfigKey *config_key_find(const char *name, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (g_str_equal(name, keys[i].name))
            return &keys[i];
    }
    g_autoptr(GString) known = g_string_new(NULL);
    size_t section = strcspn(name, ".") + 1;
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (strncmp(name, keys[i].name, section) == 0)
            g_string_append_printf(known, "%s%s", known->len ? ", " : "that section has ",
                                   keys[i].name + section);
    }
    error_format(error, 0, "unknown key '%s'; %s", name,
                 known->len ? known->str : "docs/config.md lists the keys");
    return NULL;
}

bool config_key_is_shared(const ConfigKey *key)
{
    return key->flags & SHARED;
}

static bool is_for(const ConfigKey *key, const Command *command)
{
    return command == key->command ||
           ((key->flags & EVERY_COMMAND) && options_include(command, key->option));
}

bool config_keys_concern(const Command *command)
{
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (is_for(&keys[i], command))
            return true;
    }
    return false;
}

bool config_key_apply(const ConfigKey *key, const char *value, const Command *command,
                      void *settings, GStringChunk *strings, GError **error)
{
    if (!is_for(key, command))
        return true;
    if (!*value)
        return error_set(error, "the value is missing");
    if (key->words && !is_listed(key->words, value))
        return error_set(error, "'%s' is not one of %s", value, key->words);
    g_autofree char *option = key->spell(key, value, error);
    return option &&
           options_apply(command, g_string_chunk_insert(strings, option), settings, error);
}

bool config_key_check(const ConfigKey *key, const char *value, GError **error)
{
    const Command *command = key->command;
    g_autoptr(GStringChunk) strings = g_string_chunk_new(64);
    g_autofree void *settings = g_memdup2(command->defaults, command->settings_size);
    bool valid = config_key_apply(key, value, command, settings, strings, error);
    if (command->clear)
        command->clear(settings);
    if (!valid)
        g_prefix_error(error, "%s: ", key->name);
    return valid;
}
