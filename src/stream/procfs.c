#include "stream/procfs.h"

#include "base/descriptor.h"
#include "core/nanoseconds.h"
#include "perfdata/encode.h"
#include "stream/host.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel gives its first pid namespace this inode. */
#define OUTERMOST_PID_NAMESPACE 0xEFFFFFFCU

/* Fields of a stat file, counted from the state, which follows the name. */
enum {
    STAT_STATE = 0,
    STAT_USER_TICKS = 11,
    STAT_CHILDREN_USER_TICKS = 13,
    STAT_THREADS = 17,
    STAT_START_TICKS = 19,
};

/* `tid` 0 reads the process's file, not a thread's. */
static char *read_task_file(int32_t pid, int32_t tid, const char *name)
{
    g_autofree char *path = tid ? g_strdup_printf("/proc/%d/task/%d/%s", pid, tid, name)
                                : g_strdup_printf("/proc/%d/%s", pid, name);
    char *text;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

/* NULL if the task has gone. */
static GStrv read_stat(int32_t pid, int32_t tid)
{
    g_autofree char *text = read_task_file(pid, tid, "stat");
    const char *name_end = text ? strrchr(text, ')') : NULL;
    if (!name_end || !name_end[1])
        return NULL;
    g_auto(GStrv) fields = g_strsplit(name_end + 2, " ", STAT_START_TICKS + 2);
    return g_strv_length(fields) > STAT_START_TICKS ? g_steal_pointer(&fields) : NULL;
}

static uint64_t ticks_as_ns(const char *ticks)
{
    return strtoull(ticks, NULL, 10) * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

static CpuTime cpu_time_at(char **ticks)
{
    return (CpuTime){ticks_as_ns(ticks[0]), ticks_as_ns(ticks[1])};
}

int64_t procfs_start_ns(int32_t pid)
{
    g_auto(GStrv) fields = read_stat(pid, 0);
    uint64_t boot_ns = host_clock(CLOCK_REALTIME) - host_clock(CLOCK_BOOTTIME);
    return fields ? (int64_t)(boot_ns + ticks_as_ns(fields[STAT_START_TICKS])) : 0;
}

bool procfs_status(int32_t pid, int32_t tid, TaskStatus *status)
{
    g_auto(GStrv) fields = read_stat(pid, tid);
    if (!fields)
        return false;
    /* A leader that has exited shows as a zombie while its other threads run on. */
    bool others_run = tid == 0 && strtoull(fields[STAT_THREADS], NULL, 10) > 1;
    *status = (TaskStatus){
        .alive = others_run || !strchr("ZXx", fields[STAT_STATE][0]),
        .state = fields[STAT_STATE][0],
        .own = cpu_time_at(&fields[STAT_USER_TICKS]),
        .children = cpu_time_at(&fields[STAT_CHILDREN_USER_TICKS]),
    };
    return true;
}

/* The first number on that line of the status file, or -1. */
static int64_t status_number(int32_t tid, const char *label)
{
    g_autofree char *status = read_task_file(tid, 0, "status");
    const char *line = status ? strstr(status, label) : NULL;
    return line ? g_ascii_strtoll(line + strlen(label), NULL, 10) : -1;
}

static int64_t last_status_number(int32_t pid, const char *label, int64_t fallback)
{
    g_autofree char *status = read_task_file(pid, 0, "status");
    const char *line = status ? strstr(status, label) : NULL;
    const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;
    return tab ? g_ascii_strtoll(tab, NULL, 10) : fallback;
}

int32_t procfs_inner_pid(int32_t pid)
{
    return (int32_t)last_status_number(pid, "\nNSpid:", pid);
}

uid_t procfs_file_user(int32_t pid)
{
    return (uid_t)last_status_number(pid, "\nUid:", 0);
}

int32_t procfs_process_of(int32_t tid)
{
    int64_t pid = status_number(tid, "\nTgid:");
    return (int32_t)MAX(pid, 0);
}

int32_t procfs_parent_of(int32_t pid)
{
    int64_t parent = status_number(pid, "\nPPid:");
    return (int32_t)MAX(parent, 0);
}

bool procfs_shares_our_ids(void)
{
    g_autofree char *self = g_file_read_link("/proc/self", NULL);
    return self && strtol(self, NULL, 10) == getpid();
}

bool procfs_has_global_ids(void)
{
    struct stat namespace;
    return stat("/proc/self/ns/pid", &namespace) != 0 ||
           namespace.st_ino == OUTERMOST_PID_NAMESPACE;
}

/* The line is "running", or ends in the two registers. */
bool procfs_sleeping_place(int32_t pid, int32_t tid, SleepingPlace *place)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/syscall", pid, tid);
    g_auto(Descriptor) file = open(path, O_RDONLY | O_CLOEXEC);
    char line[256] = "";
    if (file < 0 || read(file, line, sizeof line - 1) < 0)
        return false;
    *place = (SleepingPlace){0};
    for (char *at = strchr(line, ' '); at; at = strchr(at + 1, ' '))
        *place = (SleepingPlace){place->program_counter, strtoull(at, NULL, 16)};
    return true;
}

/* One read sees one program, while a second might see the next. */
ssize_t procfs_command_line(int32_t pid, char *buffer, size_t size)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", pid);
    g_auto(Descriptor) file = open(path, O_RDONLY | O_CLOEXEC);
    return file < 0 ? -1 : read(file, buffer, size);
}

bool procfs_user_of(int32_t pid, uid_t *user)
{
    int64_t number = status_number(pid, "\nUid:");
    *user = (uid_t)number;
    return number >= 0;
}

bool procfs_may_inspect(int32_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/exe", pid);
    char first;
    return readlink(path, &first, 1) > 0;
}

static GArray *list_ids(const char *path)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(int32_t));
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        int32_t id = (int32_t)strtol(name, NULL, 10);
        if (id > 0)
            g_array_append_val(ids, id);
    }
    return ids;
}

GArray *procfs_processes(void)
{
    return list_ids("/proc");
}

GArray *procfs_threads(int32_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    return list_ids(path);
}

void procfs_add_children(int32_t pid, GArray *children)
{
    g_autoptr(GArray) threads = procfs_threads(pid);
    for (guint i = 0; i < threads->len; i++) {
        g_autofree char *list = read_task_file(pid, g_array_index(threads, int32_t, i), "children");
        int32_t child;
        for (char *at = list; at && (child = (int32_t)strtol(at, &at, 10)) > 0;) {
            if (child != getpid())
                g_array_append_val(children, child);
        }
    }
}

char *procfs_comm(int32_t pid, int32_t tid)
{
    char *comm = read_task_file(pid, tid, "comm");
    if (comm && g_str_has_suffix(comm, "\n"))
        comm[strlen(comm) - 1] = '\0';
    return comm;
}

/* A line is "START-END MODES OFFSET MAJOR:MINOR INODE PATH", with a newline in the path as \012. */
static void describe_map(char *line, Record *record, GByteArray *out)
{
    g_auto(GStrv) fields = g_strsplit(line, " ", 6);
    if (g_strv_length(fields) < 5 || !strchr(fields[1], 'x'))
        return;
    g_autoptr(GString) path = g_string_new(fields[5] ? g_strchug(fields[5]) : "");
    g_string_replace(path, "\\012", "\n", 0);
    if (g_str_equal(path->str, "[vsyscall]"))
        return;

    MapRecord *map = &record->map;
    char *at;
    *map = (MapRecord){.path = path->len ? path->str : "//anon", .executable = true};
    map->start = strtoull(fields[0], &at, 16);
    map->size = strtoull(at + 1, NULL, 16) - map->start;
    map->offset = strtoull(fields[2], NULL, 16);
    map->file.major = (uint32_t)strtoul(fields[3], &at, 16);
    map->file.minor = (uint32_t)strtoul(at + 1, NULL, 16);
    map->file.inode = strtoull(fields[4], NULL, 10);
    encode_map(out, record);
}

bool procfs_describe_process(int32_t pid, const Event *event, GByteArray *out)
{
    g_autoptr(GArray) threads = procfs_threads(pid);
    g_autofree char *maps = NULL;
    for (guint i = 0; i < threads->len; i++) {
        int32_t tid = g_array_index(threads, int32_t, i);
        g_autofree char *comm = procfs_comm(pid, tid);
        if (comm)
            encode_comm(out, &(Record){.event = event, .pid = pid, .tid = tid, .comm = comm});
        /* A leader that has exited shows no maps, but any other thread does. */
        if (!maps || !*maps) {
            g_free(maps);
            maps = read_task_file(pid, tid, "maps");
        }
    }
    Record record = {.misc = PERF_RECORD_MISC_USER, .event = event, .pid = pid, .tid = pid};
    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));)
        describe_map(line, &record, out);
    TaskStatus status;
    return maps || !procfs_status(pid, 0, &status) || !status.alive;
}
