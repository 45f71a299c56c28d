#include "cli/probe_options.h"

#include "cli/input.h"

#define FIELD(name) offsetof(ProbeSettings, name)

static const char *const action_names[ACTION_COUNT] = {
    "--add", "--del", "--definition", "--list", "--funcs", "--line", "--vars",
};

static void order_clear(void *data)
{
    g_free(((ProbeOrder *)data)->text);
}

static bool add_order(ProbeSettings *settings, ProbeAction action, const char *text)
{
    if (!settings->orders) {
        settings->orders = g_array_new(FALSE, FALSE, sizeof(ProbeOrder));
        g_array_set_clear_func(settings->orders, order_clear);
    }
    ProbeOrder order = {action, g_strdup(text), settings->binary};
    g_array_append_val(settings->orders, order);
    settings->follows_operand = false;
    return true;
}

#define ORDER_PARSER(name, action)                                                                 \
    static bool name(void *settings, const char *value, GError **error)                            \
    {                                                                                              \
        return add_order(settings, action, value);                                                 \
    }

ORDER_PARSER(parse_add, ACTION_ADD)
ORDER_PARSER(parse_delete, ACTION_DELETE)
ORDER_PARSER(parse_define, ACTION_DEFINE)
ORDER_PARSER(parse_list, ACTION_LIST)
ORDER_PARSER(parse_functions, ACTION_FUNCTIONS)
ORDER_PARSER(parse_lines, ACTION_LINES)
ORDER_PARSER(parse_variables, ACTION_VARIABLES)

static bool name_binary(ProbeSettings *settings, BinaryName name)
{
    bool is_first = !settings->binary.program && !settings->binary.module;
    for (guint i = 0; is_first && settings->orders && i < settings->orders->len; i++)
        g_array_index(settings->orders, ProbeOrder, i).binary = name;
    settings->binary = name;
    settings->follows_operand &= is_first;
    return true;
}

static bool parse_program(void *settings, const char *value, GError **error)
{
    return name_binary(settings, (BinaryName){.program = value});
}

static bool parse_module(void *settings, const char *value, GError **error)
{
    return name_binary(settings, (BinaryName){.module = value});
}

/* It may be compressed, as in ext4.ko.xz. */
static bool is_module_file(const char *path)
{
    return g_regex_match_simple("\\.ko(\\.\\w+)?$", path, G_REGEX_RAW, 0);
}

/* As in perf, a path may stand for -x or -m, and a probe's words need no quotes. */
bool probe_take_operand(void *field, const char *value, GError **error)
{
    ProbeSettings *settings = field;
    GArray *orders = settings->orders;
    ProbeOrder *last = orders ? &g_array_index(orders, ProbeOrder, orders->len - 1) : NULL;
    if (!settings->binary.program && !settings->binary.module && strchr(value, '/') &&
        g_file_test(value, G_FILE_TEST_IS_REGULAR))
        return (is_module_file(value) ? parse_module : parse_program)(settings, value, error);
    if (last && (last->action == ACTION_LIST || last->action == ACTION_FUNCTIONS) && !last->text) {
        last->text = g_strdup(value);
    } else if (last && settings->follows_operand && !strchr(value, ' ')) {
        g_autofree char *start = last->text;
        last->text = g_strconcat(start, " ", value, NULL);
    } else if (last && last->action != ACTION_ADD && last->action != ACTION_DELETE) {
        return error_set(error, "unexpected argument '%s' after %s; quote a value that has spaces",
                         value, action_names[last->action]);
    } else {
        settings->follows_operand = add_order(settings, ACTION_ADD, value);
    }
    return true;
}

const Option probe_command_options[] = {
    {'a', "add", "PROBE", "Add a probe: [[GROUP:]EVENT=]PLACE [ARGUMENT...]", parse_add},
    {'d', "del", "EVENTS", "Delete the probes that match [GROUP:]EVENT, which may be a glob",
     parse_delete},
    {'l', "list", "EVENTS", "List the probes that exist", parse_list, 0, VALUE_OPTIONAL},
    {'D', "definition", "PROBE", "Show what the kernel would be given for a probe", parse_define},
    {'L', "line", "LINES", "Show the lines that can be probed: FUNC[:FROM[-TO]], FILE:FROM[-TO]",
     parse_lines},
    {'V', "vars", "PLACE", "Show the variables that can be had at a place", parse_variables},
    {'F', "funcs", "FILTER", "List the functions", parse_functions, 0, VALUE_OPTIONAL},
    {'x', "exec", "PROGRAM", "Probe this program or library, and not the kernel", parse_program},
    {'m', "module", "MODULE", "Probe this module: a name, or the path of one that is not loaded",
     parse_module},
    {'k', "vmlinux", "FILE", "Take the kernel's debug information from this file", option_string,
     FIELD(search.vmlinux)},
    {'n', "dry-run", NULL, "Say what would be added or deleted, and change nothing", option_flag,
     FIELD(dry_run)},
    {'f', "force", NULL, "Give a probe whose name is taken a suffix, such as _1", option_flag,
     FIELD(force)},
    {'v', "verbose", NULL, "Also show what the kernel is given", option_flag, FIELD(verbose)},
    {'q', "quiet", NULL, "Show no messages but errors", option_flag, FIELD(quiet)},
    {0, "externs", NULL, "With --vars, show global variables too", option_flag, FIELD(externs)},
    {0, "filter", "FILTER", "With --funcs or --vars, keep these names, as in 'tcp_* & !*_init'",
     option_string, FIELD(filter)},
    {0, "demangle", NULL, "With --funcs, show names as the source has them (default)", option_flag,
     FIELD(demangle)},
    {0, "max-probes", "N", "Refuse a probe that has more than N sites", option_count,
     FIELD(site_limit)},
    {'s', "source", "FOLDER", "Look for source files under this folder too", option_search_rule,
     FIELD(search.source_paths)},
    {0, "source-path", "FOLDER", NULL, option_search_rule, FIELD(search.source_paths)},
    {0, "path-map", "OLD=NEW", "Find what was under the folder OLD under NEW", option_path_map,
     FIELD(search.path_maps)},
    {0, "symfs", "FOLDER", "Find debug files and modules under this folder", option_string,
     FIELD(search.symfs)},
    {0, "kallsyms", "FILE", "Take the kernel's symbols from this copy of /proc/kallsyms",
     option_string, FIELD(search.kallsyms)},
    {0, "demangle-kernel", NULL, NULL, option_ignored},
    {0, "bootconfig", NULL, NULL, option_unsupported},
    {0, "cache", NULL, NULL, option_unsupported},
    {0, "no-inlines", NULL, NULL, option_unsupported},
    {0, "range", NULL, NULL, option_unsupported},
    {0, "target-ns", "PID", NULL, option_unsupported},
    {0},
};

void probe_settings_clear(void *settings)
{
    g_clear_pointer(&((ProbeSettings *)settings)->orders, g_array_unref);
}

bool probe_settings_check(const ProbeSettings *settings, GError **error)
{
    if (!settings->orders)
        return error_set(error, "give a probe, as in 'sonde probe -x ./app main', or see "
                                "'sonde probe --help'");
    ProbeAction first = g_array_index(settings->orders, ProbeOrder, 0).action;
    for (guint i = 1; i < settings->orders->len; i++) {
        ProbeAction action = g_array_index(settings->orders, ProbeOrder, i).action;
        if (action != first && MAX(action, first) > ACTION_DELETE)
            return error_set(error, "%s and %s do not go together; run them one at a time",
                             action_names[first], action_names[action]);
    }
    if (settings->externs && first != ACTION_VARIABLES)
        return error_set(error, "--externs goes only with --vars");
    if (settings->filter && first != ACTION_VARIABLES && first != ACTION_FUNCTIONS)
        return error_set(error, "--filter goes only with --funcs or --vars");
    return true;
}
