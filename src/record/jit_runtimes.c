#include "record/jit_runtimes.h"

#include "base/descriptor.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    USUAL_PATIENCE_MS = 500,
};

typedef struct {
    const char *variable;
    const char *value;
    bool is_list;         /* Of options. sonde's go first, so that the user's have the last word. */
    const char *files[2]; /* Patterns for the runtime's program or library. */
    const char *own_wish; /* Matches the options by which a user asks for the same files. */
    int patience_ms;      /* How long it may take to exit, once it has been interrupted. */
} Runtime;

static const Runtime known[] = {
    /* A signal costs Node the buffered end of its dump, but none of its map. */
    {"NODE_OPTIONS",
     "--perf-prof --perf-basic-prof --interpreted-frames-native-stack",
     true,
     {"node", "libnode.so*"},
     "--(perf[-_]|prof|log)",
     500},
    /* JVMs before 17 cannot write a map, and must still start. */
    {"JAVA_TOOL_OPTIONS",
     "-XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit "
     "-XX:+PreserveFramePointer",
     true,
     {"libjvm.so"},
     "PerfMap|-agent(path|lib)",
     20000},
    {"DOTNET_PerfMapEnabled", "1", false, {"libcoreclr.so"}, "PerfMap", 500},
    {"PYTHONPERFSUPPORT", "1", false, {"python3*", "libpython3*"}, "-X ?perf", 500},
};

TABLE_DEFINE(Causes, causes, int32_t, const Runtime *, hash_u64, TABLE_SAME)

struct JitRuntimes {
    char *command;
    int32_t first_pid;
    int64_t start_seconds;
    char *settings[G_N_ELEMENTS(known)]; /* VARIABLE=VALUE; NULL where the user had asked too. */
    Causes causes;
    bool interrupted;
};

JitRuntimes *jit_runtimes_enable(char **command)
{
    JitRuntimes *runtimes = g_new0(JitRuntimes, 1);
    runtimes->command = g_strjoinv(" ", command);
    runtimes->start_seconds = time(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        const Runtime *runtime = &known[i];
        const char *old = g_getenv(runtime->variable);
        if (old && *old && !runtime->is_list)
            continue;
        g_autofree char *value = g_strjoin(" ", runtime->value, old && *old ? old : NULL, NULL);
        if (!old || !g_regex_match_simple(runtime->own_wish, old, 0, 0))
            runtimes->settings[i] = g_strconcat(runtime->variable, "=", value, NULL);
        g_setenv(runtime->variable, value, true);
    }
    return runtimes;
}

void jit_runtimes_free(JitRuntimes *runtimes)
{
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        g_free(runtimes->settings[i]);
    causes_clear(&runtimes->causes);
    g_free(runtimes->command);
    g_free(runtimes);
}

/* With `separator` after each string. NULL once the process has gone. */
static char *read_strings(int32_t pid, const char *name, char separator)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    g_autofree char *text = NULL;
    size_t size;
    if (!g_file_get_contents(path, &text, &size, NULL) || size == 0)
        return NULL;
    for (size_t i = 0; i < size; i++) {
        if (!text[i])
            text[i] = separator;
    }
    return g_utf8_make_valid(text, -1);
}

static bool is_caused(const JitRuntimes *runtimes, const Runtime *runtime, int32_t pid)
{
    const char *setting = runtimes->settings[runtime - known];
    if (!setting)
        return false;
    g_autofree char *command = read_strings(pid, "cmdline", ' ');
    g_autofree char *environment = read_strings(pid, "environ", '\n');
    if (!command || !environment)
        return pid == runtimes->first_pid &&
               !g_regex_match_simple(runtime->own_wish, runtimes->command, 0, 0);
    g_autofree char *line = g_strconcat(setting, "\n", NULL);
    return strstr(environment, line) && !strstr(environment, "PYTHON_PERF_JIT_SUPPORT=") &&
           !g_regex_match_simple(runtime->own_wish, command, 0, 0);
}

void jit_runtimes_observe(JitRuntimes *runtimes, const Record *record)
{
    if (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC)) {
        /* After a second exec, the command is no longer the one that sonde was given. */
        if (runtimes->first_pid == 0 || runtimes->first_pid == record->pid)
            runtimes->first_pid = runtimes->first_pid ? -1 : record->pid;
        causes_remove(&runtimes->causes, record->pid);
    } else if (record->type == PERF_RECORD_FORK && record->pid != record->task.parent_pid) {
        const Runtime **parent = causes_find(&runtimes->causes, record->task.parent_pid);
        const Runtime *inherited = parent ? *parent : NULL;
        if (inherited)
            causes_insert(&runtimes->causes, record->pid, NULL)->value = inherited;
        else
            causes_remove(&runtimes->causes, record->pid);
    }
    const char *name = record->type == PERF_RECORD_MMAP2 ? strrchr(record->map.path, '/') : NULL;
    for (const Runtime *runtime = known; name && runtime < known + G_N_ELEMENTS(known); runtime++) {
        for (size_t i = 0; i < G_N_ELEMENTS(runtime->files) && runtime->files[i]; i++) {
            if (fnmatch(runtime->files[i], name + 1, 0) == 0 &&
                is_caused(runtimes, runtime, record->pid))
                causes_insert(&runtimes->causes, record->pid, NULL)->value = runtime;
        }
    }
}

static const Runtime *cause_of(JitRuntimes *runtimes, const JitImage *image)
{
    const Runtime **cause = causes_find(&runtimes->causes, image->pid);
    return cause && !image->replaced ? *cause : NULL;
}

void jit_runtimes_expect_exit(JitRuntimes *runtimes)
{
    runtimes->interrupted = true;
}

bool jit_runtimes_await(JitRuntimes *runtimes, const JitImage *image, int64_t since_us)
{
    const Runtime *runtime = cause_of(runtimes, image);
    if (!runtime)
        return false;
    g_auto(Descriptor) process = (int)syscall(SYS_pidfd_open, image->pid, 0);
    if (process < 0)
        return errno == ESRCH;
    int patience_ms = runtimes->interrupted ? runtime->patience_ms : USUAL_PATIENCE_MS;
    int64_t left_ms = patience_ms - (g_get_monotonic_time() - since_us) / 1000;
    return poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, (int)MAX(left_ms, 0)) > 0;
}

static void remove_if_new(const JitRuntimes *runtimes, int folder, const char *name)
{
    struct statx status;
    if (statx(folder, name, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_BTIME | STATX_MTIME, &status))
        return;
    int64_t made = (status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_mtime).tv_sec;
    if (S_ISREG(status.stx_mode) && made >= runtimes->start_seconds)
        unlinkat(folder, name, 0);
}

/* V8 opens a log for each isolate, beside its dump. */
static void remove_logs(const JitRuntimes *runtimes, int folder, const char *dump_name)
{
    g_autofree char *pattern =
        g_strdup_printf("isolate-0x*-%ld-v8.log", strtol(dump_name + strlen("jit-"), NULL, 10));
    struct dirent **entries;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    for (int i = 0; i < count; i++) {
        if (fnmatch(pattern, entries[i]->d_name, 0) == 0)
            remove_if_new(runtimes, folder, entries[i]->d_name);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
}

void jit_runtimes_tidy(JitRuntimes *runtimes, const JitImage *image)
{
    const Runtime *runtime = cause_of(runtimes, image);
    if (!runtime)
        return;
    if (image->dump_path) {
        const char *name = strrchr(image->dump_path, '/') + 1;
        remove_if_new(runtimes, image->dump_folder, name);
        if (runtime == &known[0])
            remove_logs(runtimes, image->dump_folder, name);
    }
    g_autofree char *map = g_strdup_printf("perf-%d.map", image->home.inner_pid);
    g_autofree char *images = g_strdup_printf("perfinfo-%d.map", image->home.inner_pid);
    remove_if_new(runtimes, image->home.tmp, map);
    remove_if_new(runtimes, image->home.tmp, images); /* .NET's list of assemblies. */
}
