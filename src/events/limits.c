#include "events/limits.h"

#include "base/error.h"

#include <stdlib.h>
#include <sys/resource.h>

enum {
    MOST_CPUS = 1 << 16,
};

int64_t limits_setting(const char *name, int64_t fallback)
{
    g_autofree char *path = g_strconcat("/proc/sys/kernel/", name, NULL);
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoll(text, NULL, 10)
                                                        : fallback;
}

bool limits_parse_cpu_list(const char *text, GArray *cpus)
{
    g_auto(GStrv) ranges = g_strsplit(text, ",", 0);
    for (char **range = ranges; *range; range++) {
        g_auto(GStrv) ends = g_strsplit(g_strstrip(*range), "-", 2);
        uint64_t first;
        uint64_t last;
        if (!ends[0] || !g_ascii_string_to_unsigned(ends[0], 10, 0, MOST_CPUS, &first, NULL) ||
            !g_ascii_string_to_unsigned(ends[ends[1] != NULL], 10, first, MOST_CPUS, &last, NULL))
            return false;
        for (int cpu = (int)first; cpu <= (int)last; cpu++)
            g_array_append_val(cpus, cpu);
    }
    return ranges[0] != NULL;
}

bool limits_has_cpu(const GArray *cpus, int cpu)
{
    for (guint i = 0; i < cpus->len; i++) {
        if (g_array_index(cpus, int, i) == cpu)
            return true;
    }
    return false;
}

GArray *limits_online_cpus(GError **error)
{
    static const char path[] = "/sys/devices/system/cpu/online";
    g_autofree char *text = NULL;
    g_autoptr(GArray) cpus = g_array_new(FALSE, FALSE, sizeof(int));
    if (g_file_get_contents(path, &text, NULL, NULL) && limits_parse_cpu_list(text, cpus))
        return g_steal_pointer(&cpus);
    error_format(error, 0, "cannot read the list of CPUs in %s; mount sysfs on /sys", path);
    return NULL;
}

void limits_raise_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}
