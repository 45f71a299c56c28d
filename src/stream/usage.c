#include "stream/usage.h"

#include "base/descriptor.h"
#include "core/nanoseconds.h"

#include <fcntl.h>
#include <stdlib.h>
#include <time.h>

/* Places among the numbers of a line. */
enum {
    /* A process's stat file, after the state. */
    STAT_MINOR_FAULTS = 6,
    STAT_CHILD_MINOR_FAULTS = 7,
    STAT_MAJOR_FAULTS = 8,
    STAT_THREADS = 16,
    STAT_RESIDENT_PAGES = 20,
    /* The first line of /proc/stat. Those after the stolen time repeat earlier ones. */
    CPU_IDLE = 3,
    CPU_AWAITING_IO = 4,
    CPU_STOLEN = 7,
    /* An interface in /proc/net/dev. */
    NETWORK_RECEIVED = 0,
    NETWORK_SENT = 8,
};

enum {
    KIB = 1024,
    HEAD_SIZE = 1024,
};

struct UsageFiles {
    int stat;
    int io; /* -1 for another user's process. */
    int main_thread_io;
};

static bool reread_head(int file, char text[HEAD_SIZE])
{
    ssize_t size = file < 0 ? 0 : pread(file, text, HEAD_SIZE - 1, 0);
    text[MAX(size, 0)] = '\0';
    return size > 0;
}

static bool read_head(const char *path, char text[HEAD_SIZE])
{
    g_auto(Descriptor) file = open(path, O_RDONLY | O_CLOEXEC);
    return reread_head(file, text);
}

static void read_numbers(const char *text, uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        numbers[i] = strtoull(text, (char **)&text, 10);
}

static uint64_t number_after(const char *text, const char *label)
{
    const char *found = text ? strstr(text, label) : NULL;
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static bool read_transfers(int file, Transfers *transfers)
{
    char text[HEAD_SIZE];
    bool is_read = reread_head(file, text);
    *transfers = (Transfers){number_after(text, "rchar:"), number_after(text, "wchar:")};
    return is_read;
}

bool usage_cpu_time(int32_t pid, uint64_t *ns)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return false;
    *ns = nanoseconds_of(time);
    return true;
}

UsageFiles *usage_files_open(int32_t pid)
{
    g_autofree char *io = g_strdup_printf("/proc/%d/io", pid);
    g_autofree char *main_io = g_strdup_printf("/proc/%d/task/%d/io", pid, pid);
    g_autofree char *stat = g_strdup_printf("/proc/%d/stat", pid);
    UsageFiles files = {open(stat, O_RDONLY | O_CLOEXEC), open(io, O_RDONLY | O_CLOEXEC),
                        open(main_io, O_RDONLY | O_CLOEXEC)};
    return g_memdup2(&files, sizeof files);
}

void usage_files_close(UsageFiles *files)
{
    const int all[] = {files->stat, files->io, files->main_thread_io};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++) {
        if (all[i] >= 0)
            close(all[i]);
    }
    g_free(files);
}

bool usage_of_process(const UsageFiles *files, ProcessUsage *usage)
{
    Transfers before = usage->has_transfers ? usage->transfers : (Transfers){UINT64_MAX};
    usage->has_transfers = read_transfers(files->io, &usage->transfers);
    /* The main thread's are part of the whole. */
    if (usage->has_transfers && memcmp(&before, &usage->transfers, sizeof before) != 0)
        usage->has_transfers = read_transfers(files->main_thread_io, &usage->main_thread_transfers);
    char text[HEAD_SIZE];
    const char *name_end = reread_head(files->stat, text) ? strrchr(text, ')') : NULL;
    if (!name_end || strlen(name_end) < strlen(") S"))
        return false;
    uint64_t numbers[STAT_RESIDENT_PAGES + 1];
    read_numbers(name_end + strlen(") S"), numbers, G_N_ELEMENTS(numbers));
    usage->threads = numbers[STAT_THREADS];
    usage->resident = numbers[STAT_RESIDENT_PAGES] * (uint64_t)getpagesize();
    usage->faults = numbers[STAT_MINOR_FAULTS] + numbers[STAT_MAJOR_FAULTS];
    usage->major_faults = numbers[STAT_MAJOR_FAULTS];
    usage->child_faults = numbers[STAT_CHILD_MINOR_FAULTS];
    return true;
}

static void read_cpus(MachineUsage *usage)
{
    char text[HEAD_SIZE];
    if (!read_head("/proc/stat", text) || !g_str_has_prefix(text, "cpu "))
        return;
    uint64_t ticks[CPU_STOLEN + 1];
    read_numbers(text + strlen("cpu "), ticks, G_N_ELEMENTS(ticks));
    for (size_t i = 0; i < G_N_ELEMENTS(ticks); i++)
        usage->all_ticks += ticks[i];
    usage->busy_ticks =
        usage->all_ticks - ticks[CPU_IDLE] - ticks[CPU_AWAITING_IO] - ticks[CPU_STOLEN];
}

static Transfers read_network(void)
{
    Transfers sum = {0};
    g_autofree char *text = NULL;
    g_file_get_contents("/proc/net/dev", &text, NULL, NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *colon = strchr(line, ':');
        if (!colon || g_str_has_prefix(line + strspn(line, " "), "lo:"))
            continue;
        uint64_t numbers[NETWORK_SENT + 1];
        read_numbers(colon + 1, numbers, G_N_ELEMENTS(numbers));
        sum.read += numbers[NETWORK_RECEIVED];
        sum.written += numbers[NETWORK_SENT];
    }
    return sum;
}

MachineUsage usage_of_machine(void)
{
    MachineUsage usage = {.network = read_network()};
    read_cpus(&usage);
    char memory[HEAD_SIZE];
    read_head("/proc/meminfo", memory);
    usage.memory_in_use =
        (number_after(memory, "MemTotal:") - number_after(memory, "MemAvailable:")) * KIB;
    /* These count a block once, where the disks' own figures repeat it for each layer. */
    g_autofree char *paging = NULL;
    g_file_get_contents("/proc/vmstat", &paging, NULL, NULL);
    usage.disk = (Transfers){number_after(paging, "\npgpgin ") * KIB,
                             number_after(paging, "\npgpgout ") * KIB};
    return usage;
}
