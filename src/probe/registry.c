#include "probe/registry.h"

#include "base/descriptor.h"
#include "base/error.h"
#include "base/folder.h"
#include "events/tracefs.h"

#include <errno.h>
#include <fcntl.h>

/* A private group is named sonde_PID_START. An id means nothing in another pid namespace, so the
 * owner shows that it lives by a lock on byte START of tracefs's root, which all mounts share. */
static const char private_pattern[] = "^sonde_[0-9]+_[0-9]{16,18}$";

enum {
    MOST_READINGS = 100,
};

struct Registry {
    Tracefs *tracefs;
    int lock;
    char *private_group;
    GRegex *private_groups;
};

static bool is_private(const Registry *registry, const char *group)
{
    return g_regex_match(registry->private_groups, group, 0, NULL);
}

static char *file_path(const Registry *registry, bool is_user)
{
    return g_build_filename(registry->tracefs->root, is_user ? "uprobe_events" : "kprobe_events",
                            NULL);
}

static bool explain_closed_file(bool is_user, int cause, GError **error)
{
    if (cause == ENOENT)
        return error_set_code(error, cause, "this kernel has no %s; use one built with %s",
                              is_user ? "uprobes" : "kprobes",
                              is_user ? "CONFIG_UPROBE_EVENTS" : "CONFIG_KPROBE_EVENTS");
    if (cause == EACCES)
        return error_set_code(error, cause, "probes need the privilege of root; use sudo");
    return error_set_code(error, cause, "the kernel's probes are out of reach: %s%s",
                          g_strerror(cause), cause == EPERM ? "; it may be in lockdown" : "");
}

/* Opening the file to truncate it would remove everybody's probes. */
static int open_for_commands(const Registry *registry, bool is_user, GError **error)
{
    g_autofree char *path = file_path(registry, is_user);
    int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file < 0)
        explain_closed_file(is_user, errno, error);
    return file;
}

bool registry_check(const Registry *registry, bool is_user, GError **error)
{
    g_auto(Descriptor) file = open_for_commands(registry, is_user, error);
    return file >= 0;
}

/* Returns an errno value. */
static int send_command(int file, const char *command)
{
    g_autofree char *line = g_strconcat(command, "\n", NULL);
    return write(file, line, strlen(line)) < 0 ? errno : 0;
}

static void registered_free(void *data)
{
    Registered *probe = data;
    g_free(probe->group);
    g_free(probe->event);
    g_free(probe->line);
    g_free(probe);
}

/* The kernel lists a page at a time, and skips lines when earlier ones go meanwhile. */
static char *read_steadily(const char *path, GError **error)
{
    g_autofree char *earlier = NULL;
    for (int tries = 1;; tries++) {
        char *text = NULL;
        if (!g_file_get_contents(path, &text, NULL, error) || g_strcmp0(text, earlier) == 0 ||
            tries == MOST_READINGS)
            return text;
        g_free(earlier);
        earlier = text;
    }
}

/* A line starts as in "p:GROUP/EVENT ". */
static bool read_probes(const Registry *registry, bool is_user, GPtrArray *probes, GError **error)
{
    g_autofree char *path = file_path(registry, is_user);
    if (access(path, R_OK) != 0)
        return errno == ENOENT || explain_closed_file(is_user, errno, error);
    g_autofree char *text = read_steadily(path, error);
    if (!text)
        return false;
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) words = g_strsplit_set(*line, ":/ ", 4);
        if (g_strv_length(words) < 4 || is_private(registry, words[1]))
            continue;
        Registered probe = {is_user, g_strdup(words[1]), g_strdup(words[2]), g_strdup(*line)};
        g_ptr_array_add(probes, g_memdup2(&probe, sizeof probe));
    }
    return true;
}

static struct flock sign_of_life(const char *group, short type)
{
    return (struct flock){
        .l_type = type, .l_start = g_ascii_strtoll(strrchr(group, '_') + 1, NULL, 10), .l_len = 1};
}

/* Its folder does not say which kind each probe is, and removing the wrong kind does nothing. */
static void remove_group(Registry *registry, char *group)
{
    g_autofree char *folder = g_build_filename(registry->tracefs->root, "events", group, NULL);
    g_auto(GStrv) names = folder_list(folder, "*");
    for (char **name = names; *name; name++) {
        registry_remove(registry, &(Registered){true, group, *name}, NULL);
        registry_remove(registry, &(Registered){false, group, *name}, NULL);
    }
}

static void remove_unclaimed(Registry *registry)
{
    g_autofree char *folder = g_build_filename(registry->tracefs->root, "events", NULL);
    g_auto(GStrv) groups = folder_list(folder, "sonde_*");
    for (char **group = groups; *group; group++) {
        struct flock claim = sign_of_life(*group, F_WRLCK);
        if (is_private(registry, *group) && fcntl(registry->lock, F_OFD_GETLK, &claim) == 0 &&
            claim.l_type == F_UNLCK)
            remove_group(registry, *group);
    }
}

Registry *registry_open(GError **error)
{
    Tracefs *tracefs = tracefs_open(error);
    if (!tracefs) {
        g_prefix_error(error, "probes need the privilege of root: ");
        return NULL;
    }
    g_autoptr(Registry) registry = g_new(Registry, 1);
    *registry = (Registry){
        .tracefs = tracefs,
        .private_group =
            g_strdup_printf("sonde_%d_%016" G_GINT64_FORMAT, getpid(), g_get_real_time()),
        .private_groups = g_regex_new(private_pattern, G_REGEX_RAW, 0, NULL),
    };
    struct flock claim = sign_of_life(registry->private_group, F_RDLCK);
    registry->lock = open(tracefs->root, O_RDONLY | O_CLOEXEC);
    if (registry->lock < 0 || fcntl(registry->lock, F_OFD_SETLK, &claim) != 0) {
        explain_closed_file(true, errno, error);
        return NULL;
    }
    remove_unclaimed(registry);
    return g_steal_pointer(&registry);
}

void registry_free(Registry *registry)
{
    if (registry->lock >= 0) {
        remove_group(registry, registry->private_group);
        close(registry->lock);
    }
    g_regex_unref(registry->private_groups);
    g_free(registry->private_group);
    tracefs_free(registry->tracefs);
    g_free(registry);
}

const char *registry_root(const Registry *registry)
{
    return registry->tracefs->root;
}

const char *registry_private_group(const Registry *registry)
{
    return registry->private_group;
}

GPtrArray *registry_list(Registry *registry, GError **error)
{
    g_autoptr(GPtrArray) probes = g_ptr_array_new_with_free_func(registered_free);
    if (!read_probes(registry, false, probes, error) || !read_probes(registry, true, probes, error))
        return NULL;
    return g_steal_pointer(&probes);
}

/* An entry of the log is "[TIME] WHO: error: REASON", and then "  Command: LINE". */
static char *logged_reason(const Registry *registry, const Definition *definition)
{
    static const char label[] = "error: ";
    g_autofree char *path = g_build_filename(registry->tracefs->root, "error_log", NULL);
    g_autofree char *log = NULL;
    if (!g_file_get_contents(path, &log, NULL, NULL))
        return NULL;
    g_autofree char *name = g_strdup_printf(":%s/%s ", definition->group, definition->event);
    const char *command = g_strrstr(log, name);
    const char *reason = command ? g_strrstr_len(log, command - log, label) : NULL;
    return reason ? g_strndup(reason + strlen(label), strcspn(reason, "\n") - strlen(label)) : NULL;
}

static bool add_definition(const Registry *registry, const Definition *definition, GError **error)
{
    g_auto(Descriptor) file = open_for_commands(registry, definition->is_user, error);
    if (file < 0)
        return false;
    /* The kernel's syntax has no quoting, so such a file is named by a descriptor. */
    Definition spelled = *definition;
    const char *offset = strrchr(definition->place, ':');
    bool is_awkward = definition->is_user && strpbrk(definition->place, " \t\n\v\f\r#");
    g_autofree char *path =
        is_awkward ? g_strndup(definition->place, (gsize)(offset - definition->place)) : NULL;
    g_auto(Descriptor) program = path ? open(path, O_PATH | O_CLOEXEC) : -1;
    g_autofree char *place = path ? g_strdup_printf("/proc/self/fd/%d%s", program, offset) : NULL;
    if (place)
        spelled.place = place;
    g_autofree char *line = definition_line(&spelled);
    int cause = send_command(file, line);
    if (!cause)
        return true;
    g_autofree char *reason = logged_reason(registry, definition);
    return error_set_code(error, cause, "the kernel refused the probe at %s: %s; it was given '%s'",
                          definition->description, reason ? reason : g_strerror(cause), line);
}

/* The kernel would quietly make the new probe a further site of the old one. */
static bool check_names_are_free(const Registry *registry, const GPtrArray *definitions,
                                 GError **error)
{
    for (guint i = 0; i < definitions->len; i++) {
        const Definition *definition = g_ptr_array_index(definitions, i);
        g_autofree char *path = g_build_filename(registry->tracefs->root, "events",
                                                 definition->group, definition->event, NULL);
        if (access(path, F_OK) == 0)
            return error_set_code(error, EEXIST,
                                  "the event %s:%s already exists; delete it, or give another name",
                                  definition->group, definition->event);
    }
    return true;
}

bool registry_add(Registry *registry, const GPtrArray *definitions, GError **error)
{
    if (!check_names_are_free(registry, definitions, error))
        return false;
    guint added = 0;
    while (added < definitions->len && add_definition(registry, definitions->pdata[added], error))
        added++;
    if (added == definitions->len)
        return true;
    while (added-- > 0) {
        const Definition *undone = g_ptr_array_index(definitions, added);
        registry_remove(registry, &(Registered){undone->is_user, undone->group, undone->event},
                        NULL);
    }
    return false;
}

bool registry_remove(Registry *registry, const Registered *probe, GError **error)
{
    g_auto(Descriptor) file = open_for_commands(registry, probe->is_user, error);
    if (file < 0)
        return false;
    g_autofree char *command = g_strdup_printf("-:%s/%s", probe->group, probe->event);
    int cause = send_command(file, command);
    /* All the sites of an event go with its first. */
    if (!cause || cause == ENOENT)
        return true;
    return error_set_code(error, cause, "cannot remove %s:%s: %s", probe->group, probe->event,
                          cause == EBUSY ? "it is in use; end the recording or trace that has it"
                                         : g_strerror(cause));
}
