#include "perfdata/attr.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

/* The width of each field in turn. BIT_FIELDS stands for the 8 bytes of flags. */
enum {
    BIT_FIELDS = 0,
};
static const uint8_t field_widths[] = {4, 4, 8, 8, 8, 8, BIT_FIELDS, 4, 4, 8, 8,
                                       8, 8, 4, 4, 8, 4, 2,          2, 4, 4, 8};

static uint8_t reverse_bits(uint8_t byte)
{
    uint8_t reversed = 0;
    for (int bit = 0; bit < 8; bit++)
        reversed |= ((byte >> bit) & 1) << (7 - bit);
    return reversed;
}

/* Compilers fill bit-fields from the first byte on in both byte orders, but from opposite ends of
 * each byte. So the bytes of the flags stay in place, and their bits turn round. */
static void swap_fields(struct perf_event_attr *attr)
{
    uint8_t *field = (uint8_t *)attr;
    for (size_t i = 0; i < G_N_ELEMENTS(field_widths); i++) {
        size_t width = field_widths[i] == BIT_FIELDS ? 8 : field_widths[i];
        uint8_t old[8];
        memcpy(old, field, width);
        for (size_t j = 0; j < width; j++)
            field[j] = field_widths[i] == BIT_FIELDS ? reverse_bits(old[j]) : old[width - 1 - j];
        field += width;
    }
    attr->precise_ip = (attr->precise_ip >> 1) | ((attr->precise_ip & 1) << 1);
}

void attr_decode(Cursor bytes, struct perf_event_attr *attr)
{
    *attr = (struct perf_event_attr){0};
    size_t size = MIN(cursor_remaining(&bytes), sizeof *attr);
    if (size)
        memcpy(attr, bytes.at, size);
    if (bytes.swap)
        swap_fields(attr);
}

uint32_t attr_smallest_size(const struct perf_event_attr *attr)
{
    static const uint32_t sizes[] = {
        PERF_ATTR_SIZE_VER0, PERF_ATTR_SIZE_VER1, PERF_ATTR_SIZE_VER2, PERF_ATTR_SIZE_VER3,
        PERF_ATTR_SIZE_VER4, PERF_ATTR_SIZE_VER5, PERF_ATTR_SIZE_VER6, PERF_ATTR_SIZE_VER7,
    };
    const uint8_t *bytes = (const uint8_t *)attr;
    size_t used = sizeof *attr;
    while (used > 0 && bytes[used - 1] == 0)
        used--;
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        if (sizes[i] >= used)
            return sizes[i];
    }
    return sizeof *attr;
}

bool attr_is_cpu_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

bool attr_measures_cpu_time(const struct perf_event_attr *attr)
{
    return attr_is_cpu_clock(attr) ||
           (attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES);
}

bool attr_cpu_ns(const struct perf_event_attr *attr, uint64_t samples, uint64_t period,
                 uint64_t *ns)
{
    if (attr_is_cpu_clock(attr))
        *ns = period;
    else if (attr_measures_cpu_time(attr) && attr->freq && attr->sample_freq)
        *ns = (uint64_t)((double)samples * 1e9 / (double)attr->sample_freq);
    else
        return false;
    return true;
}

static const char *const hardware_names[] = {
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
};
static const char *const software_names[] = {
    "cpu-clock",        "task-clock",   "page-faults",  "context-switches",
    "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
    "emulation-faults", "dummy",        "bpf-output",   "cgroup-switches",
};
static const char *const cache_names[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                          "iTLB",      "branch",    "node"};
/* By operation, then by result. */
static const char *const cache_counts[][2] = {
    {"loads", "load-misses"},
    {"stores", "store-misses"},
    {"prefetches", "prefetch-misses"},
};

static void append_base_name(GString *name, const struct perf_event_attr *attr)
{
    /* A generic event keeps its PMU in the top half. */
    uint32_t generic = (uint32_t)attr->config;
    uint32_t cache = generic & 0xff;
    uint32_t operation = (generic >> 8) & 0xff;
    uint32_t result = generic >> 16;
    uint64_t config = attr->config;

    if (attr->type == PERF_TYPE_HARDWARE && generic < G_N_ELEMENTS(hardware_names))
        g_string_append(name, hardware_names[generic]);
    else if (attr->type == PERF_TYPE_SOFTWARE && config < G_N_ELEMENTS(software_names))
        g_string_append(name, software_names[config]);
    else if (attr->type == PERF_TYPE_HW_CACHE && cache < G_N_ELEMENTS(cache_names) &&
             operation < G_N_ELEMENTS(cache_counts) && result < 2)
        g_string_append_printf(name, "%s-%s", cache_names[cache], cache_counts[operation][result]);
    else if (attr->type == PERF_TYPE_RAW)
        g_string_append_printf(name, "r%" PRIx64, config);
    else if (attr->type == PERF_TYPE_TRACEPOINT)
        g_string_append_printf(name, "tracepoint:%" PRIu64, config);
    else if (attr->type == PERF_TYPE_BREAKPOINT)
        g_string_append_printf(name, "mem:0x%" PRIx64, (uint64_t)attr->bp_addr);
    else
        g_string_append_printf(name, "pmu%" PRIu32 "/config=0x%" PRIx64 "/", attr->type, config);
}

char *attr_name(const struct perf_event_attr *attr)
{
    GString *name = g_string_new(NULL);
    append_base_name(name, attr);
    bool one_mode = attr->exclude_user != attr->exclude_kernel;
    if (one_mode || attr->precise_ip)
        g_string_append_c(name, ':');
    if (one_mode)
        g_string_append_c(name, attr->exclude_kernel ? 'u' : 'k');
    g_string_append_len(name, "ppp", attr->precise_ip);
    return g_string_free(name, FALSE);
}
