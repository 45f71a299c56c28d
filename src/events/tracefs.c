#include "events/tracefs.h"

#include "base/descriptor.h"
#include "base/error.h"
#include "base/folder.h"
#include "events/grammar.h"

#include <errno.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

static const char usual_root[] = "/sys/kernel/tracing";

static int access_failure(const char *root)
{
    g_autofree char *events = g_build_filename(root, "events", NULL);
    return access(events, R_OK | X_OK) == 0 ? 0 : errno;
}

/* Looking inside debugfs would make the kernel mount tracefs there, so only the table is asked. */
static char *find_mount(void)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return NULL;
    char *root = NULL;
    char line[4096];
    for (struct mntent mount; !root && getmntent_r(table, &mount, line, sizeof line);) {
        if (g_str_equal(mount.mnt_type, "tracefs"))
            root = g_strdup(mount.mnt_dir);
    }
    endmntent(table);
    return root;
}

static bool refuse(const char *root, GError **error)
{
    return error_set(error,
                     "this user may not read the tracepoints in %s; use sudo, or allow it with: "
                     "sudo mount -o remount,mode=750,gid=%u %s",
                     root, getgid(), root);
}

static int mount_detached(void)
{
    g_auto(Descriptor) context = fsopen("tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, 0);
}

static bool mount_privately(Tracefs *tracefs, GError **error)
{
    tracefs->mount = mount_detached();
    if (tracefs->mount >= 0) {
        tracefs->root = g_strdup_printf("/proc/self/fd/%d", tracefs->mount);
        return true;
    }
    if (errno == ENODEV)
        return error_set(error, "this kernel has no tracefs; use one built with CONFIG_FTRACE");
    return error_set(error,
                     "tracefs is not mounted, and sonde lacks the privilege to mount it; use sudo, "
                     "or mount it with: sudo mount -t tracefs nodev %s",
                     usual_root);
}

Tracefs *tracefs_open(GError **error)
{
    g_autoptr(Tracefs) tracefs = g_new(Tracefs, 1);
    *tracefs = (Tracefs){
        .root = access_failure(usual_root) == ENOENT ? find_mount() : g_strdup(usual_root),
        .mount = -1,
    };
    bool usable = tracefs->root ? !access_failure(tracefs->root) || refuse(tracefs->root, error)
                                : mount_privately(tracefs, error);
    return usable ? g_steal_pointer(&tracefs) : NULL;
}

void tracefs_free(Tracefs *tracefs)
{
    if (tracefs->mount >= 0)
        close(tracefs->mount);
    g_free(tracefs->root);
    g_free(tracefs);
}

static char *file_path(const char *root, const char *tracepoint, const char *file)
{
    g_autofree char *folder = g_strdelimit(g_strdup(tracepoint), ":", '/');
    return g_build_filename(root, "events", folder, file, NULL);
}

/* A plain name is taken on trust, to save reading the folder. */
static GStrv candidates(const char *folder, const char *glob)
{
    return grammar_is_glob(glob) ? folder_list(folder, glob)
                                 : g_strdupv((char *[]){(char *)glob, NULL});
}

GPtrArray *tracefs_match(const char *root, const char *system, const char *name)
{
    GPtrArray *matches = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *events = g_build_filename(root, "events", NULL);
    g_auto(GStrv) systems = candidates(events, system);
    for (char **each_system = systems; *each_system; each_system++) {
        g_autofree char *folder = g_build_filename(events, *each_system, NULL);
        g_auto(GStrv) names = candidates(folder, name);
        for (char **each_name = names; *each_name; each_name++) {
            g_autofree char *id = g_build_filename(folder, *each_name, "id", NULL);
            if (access(id, F_OK) == 0 || errno == EACCES)
                g_ptr_array_add(matches, g_strconcat(*each_system, ":", *each_name, NULL));
        }
    }
    return matches;
}

bool tracefs_id(const char *root, const char *tracepoint, uint64_t *id, GError **error)
{
    g_autofree char *path = file_path(root, tracepoint, "id");
    g_autofree char *text = NULL;
    return (g_file_get_contents(path, &text, NULL, NULL) &&
            grammar_number(g_strstrip(text), 0, UINT32_MAX, id)) ||
           refuse(root, error);
}

bool tracefs_field_offset(const char *root, const char *tracepoint, const char *field,
                          uint32_t *offset, GError **error)
{
    g_autofree char *path = file_path(root, tracepoint, "format");
    g_autofree char *label = g_strdup_printf(" %s;\toffset:", field);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return refuse(root, error);
    const char *found = strstr(text, label);
    if (!found)
        return error_set(error, "this kernel's %s has no field '%s'", tracepoint, field);
    *offset = (uint32_t)g_ascii_strtoull(found + strlen(label), NULL, 10);
    return true;
}

bool tracefs_fires_in_user_mode(const char *tracepoint)
{
    return g_str_has_prefix(tracepoint, "syscalls:") || g_str_has_prefix(tracepoint, "probe_") ||
           g_str_has_prefix(tracepoint, "uprobes:") || g_str_has_prefix(tracepoint, "sdt_");
}

/* Numbers are in this machine's byte order, which the data declares. */
#define append_value(out, Type, value)                                                             \
    g_string_append_len((out), (const char *)&(Type){(Type)(value)}, sizeof(Type))

static void append_string(GString *out, const char *text)
{
    g_string_append_len(out, text, (gssize)strlen(text) + 1);
}

static char *contents_or_empty(const char *path)
{
    char *text;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

char *tracefs_format(const char *root, const char *tracepoint)
{
    g_autofree char *path = file_path(root, tracepoint, "format");
    return contents_or_empty(path);
}

static void append_sized(GString *out, const char *text)
{
    append_value(out, uint64_t, strlen(text));
    g_string_append(out, text);
}

static void append_header(GString *out, const char *root, const char *name)
{
    g_autofree char *path = g_build_filename(root, "events", name, NULL);
    g_autofree char *text = contents_or_empty(path);
    append_string(out, name);
    append_sized(out, text);
}

static void append_formats(GString *out, const GPtrArray *formats)
{
    append_value(out, uint32_t, formats ? formats->len : 0);
    for (guint i = 0; formats && i < formats->len; i++)
        append_sized(out, g_ptr_array_index(formats, i));
}

/* From each system's name to an array of its formats. */
static GHashTable *group_by_system(GHashTable *formats)
{
    GHashTable *systems =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GList) tracepoints = g_hash_table_get_keys(formats);
    for (const GList *each = tracepoints; each; each = each->next) {
        g_autofree char *system = g_strndup(each->data, strcspn(each->data, ":"));
        if (!g_hash_table_contains(systems, system))
            g_hash_table_insert(systems, g_strdup(system), g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(systems, system),
                        g_hash_table_lookup(formats, each->data));
    }
    return systems;
}

static void append_systems(GString *out, GHashTable *formats)
{
    g_autoptr(GHashTable) systems = group_by_system(formats);
    append_formats(out, g_hash_table_lookup(systems, "ftrace"));
    g_hash_table_remove(systems, "ftrace");
    append_value(out, uint32_t, g_hash_table_size(systems));
    g_autoptr(GList) names = g_hash_table_get_keys(systems);
    for (const GList *name = names; name; name = name->next) {
        append_string(out, name->data);
        append_formats(out, g_hash_table_lookup(systems, name->data));
    }
}

GBytes *tracefs_tracing_data(const char *root, GHashTable *formats)
{
    GString *out = g_string_new("\x17\x08\x44tracing");
    append_string(out, "0.6");
    append_value(out, uint8_t, G_BYTE_ORDER == G_BIG_ENDIAN);
    append_value(out, uint8_t, sizeof(long));
    append_value(out, uint32_t, sysconf(_SC_PAGESIZE));
    append_header(out, root, "header_page");
    append_header(out, root, "header_event");
    append_systems(out, formats);
    append_value(out, uint32_t, 0); /* No kernel symbols. */
    g_autofree char *path = g_build_filename(root, "printk_formats", NULL);
    g_autofree char *strings = contents_or_empty(path);
    append_value(out, uint32_t, strlen(strings));
    g_string_append(out, strings);
    append_value(out, uint64_t, 0); /* No names of tasks: the recording has its own. */
    return g_string_free_to_bytes(out);
}
