#include "cli/commands.h"

#include "base/nearest.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT_CANNOT_RUN = 126, /* As in a shell. */
};

const Command *const commands[] = {
    &record_command,
    &report_command,
    &annotate_command,
    &diff_command,
    &html_command,
    &script_command,
    &stat_command,
    &top_command,
    &list_command,
    &probe_command,
    &export_command,
    &timechart_command,
    &evlist_command,
    &archive_command,
    &buildid_list_command,
    &buildid_cache_command,
    &config_command,
    &doctor_command,
    NULL,
};

/* These are no slips of the hand, so the nearest name would mislead. */
static const char *const only_in_perf[] = {
    "bench", "c2c", "check", "daemon", "data", "ftrace", "inject", "iostat", "kallsyms",
    "kmem",  "kvm", "kwork", "lock",   "mem",  "sched",  "test",   "trace",  NULL,
};

const Command *commands_take(char ***words)
{
    for (const Command *const *command = commands; *command; command++) {
        if (!g_str_equal(**words, (*command)->name))
            continue;
        ++*words;
        const Command *inner = (*command)->subcommand;
        if (!inner || g_strcmp0(**words, strchr(inner->name, ' ') + 1) != 0)
            return *command;
        ++*words;
        return inner;
    }
    return NULL;
}

static bool explain_unknown(const char *name, GError **error)
{
    if (name[0] == '-')
        return error_set(error, "unknown option '%s'; see 'sonde --help'", name);
    if (g_strv_contains(only_in_perf, name))
        return error_set(error, "sonde does not have perf's command '%s'; see 'sonde --help'",
                         name);
    g_auto(Nearest) nearest = {.wanted = name};
    for (const Command *const *command = commands; *command; command++)
        nearest_offer(&nearest, (*command)->name, (*command)->name);
    nearest_offer(&nearest, "help", "help");
    nearest_offer(&nearest, "version", "version");
    return error_set(error,
                     "unknown command '%s'; the nearest is '%s', and 'sonde --help' lists all",
                     name, nearest.best);
}

int commands_run_external(char **words, GError **error)
{
    const char *name = words[0];
    /* With a slash, the name would be a path from the working folder. */
    if (name[0] != '-' && !strchr(name, '/')) {
        g_auto(GStrv) argv = g_strdupv(words);
        g_free(argv[0]);
        argv[0] = g_strconcat("sonde-", name, NULL);
        execvp(argv[0], argv);
        int cause = errno;
        /* Without PATH, GLib would look in the working folder, and execvp does not. */
        g_autofree char *path = g_getenv("PATH") ? g_find_program_in_path(argv[0]) : NULL;
        if (path) {
            error_format(error, 0, "cannot run %s: %s", path, g_strerror(cause));
            return EXIT_CANNOT_RUN;
        }
    }
    explain_unknown(name, error);
    return EXIT_USAGE;
}
