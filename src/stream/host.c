#include "stream/host.h"

#include "core/nanoseconds.h"
#include "events/cgroup.h"
#include "perfdata/encode.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    /* The kernel's text starts after a few hundred per-CPU symbols at most. */
    LINES_BEFORE_TEXT = 5000,
};

typedef FILE Stream;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stream, fclose)

/* Reads no further than it must: the kernel takes its time over each CPU. */
static const char *describe_cpu(Arena *arena)
{
    g_autoptr(Stream) stream = fopen("/proc/cpuinfo", "re");
    char line[256];
    while (stream && fgets(line, sizeof line, stream) && line[0] != '\n') {
        char *colon = strchr(line, ':');
        if (colon && g_str_has_prefix(line, "model name"))
            return arena_string(arena, g_strstrip(colon + 1));
    }
    return NULL;
}

void host_describe(Header *header)
{
    struct utsname system;
    uname(&system);
    header->hostname = arena_string(&header->arena, system.nodename);
    header->os_release = arena_string(&header->arena, system.release);
    header->arch = arena_string(&header->arena, system.machine);
    header->version = "sonde " SONDE_VERSION;
    header->cpu_description = describe_cpu(&header->arena);
    header->cpus_online = (uint32_t)get_nprocs();
    header->cpus_available = (uint32_t)get_nprocs_conf();
    header->total_memory_kb = (uint64_t)get_phys_pages() * (uint64_t)sysconf(_SC_PAGESIZE) / 1024;
}

static BuildId build_id_in_notes(const char *path)
{
    g_autofree char *bytes = NULL;
    size_t size = 0;
    g_file_get_contents(path, &bytes, &size, NULL);
    Cursor notes = cursor_make(bytes, size, false);
    while (cursor_remaining(&notes) > 0) {
        uint64_t name_size = cursor_u32(&notes);
        uint64_t id_size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        const uint8_t *name = cursor_bytes(&notes, (name_size + 3) / 4 * 4);
        const uint8_t *id = cursor_bytes(&notes, (id_size + 3) / 4 * 4);
        if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == sizeof ELF_NOTE_GNU &&
            memcmp(name, ELF_NOTE_GNU, name_size) == 0)
            return build_id_make(id, id_size);
    }
    return (BuildId){0};
}

BuildId host_kernel_build_id(void)
{
    return build_id_in_notes("/sys/kernel/notes");
}

/* Only the first lines are read; the whole listing would delay the program by a tenth of a second.
 * The address is 0 when it is hidden. */
static const char *find_kernel_text(uint64_t *address)
{
    g_autoptr(Stream) stream = fopen("/proc/kallsyms", "re");
    char line[1024];
    for (int i = 0; stream && i < LINES_BEFORE_TEXT && fgets(line, sizeof line, stream); i++) {
        *address = strtoull(line, NULL, 16);
        if (g_str_has_suffix(line, " _text\n"))
            return KERNEL_PATH "_text";
        if (g_str_has_suffix(line, " _stext\n"))
            return KERNEL_PATH "_stext";
    }
    *address = 0;
    return KERNEL_PATH "_text";
}

static void encode_kernel_map(GByteArray *out, const Event *event, uint64_t time,
                              const MapRecord *map)
{
    Record record = {
        .misc = PERF_RECORD_MISC_KERNEL, .event = event, .time = time, .pid = -1, .map = *map};
    record.map.executable = true;
    encode_map(out, &record);
}

int host_module_compare(const void *left, const void *right)
{
    const HostModule *a = left;
    const HostModule *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* A line is "NAME SIZE USES USERS STATE START". */
GArray *host_modules(void)
{
    GArray *modules = g_array_new(FALSE, FALSE, sizeof(HostModule));
    g_autofree char *listing = NULL;
    g_file_get_contents("/proc/modules", &listing, NULL, NULL);
    for (char *rest = listing, *line; (line = strsep(&rest, "\n"));) {
        char *fields[6];
        for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
            fields[i] = strsep(&line, " ");
        HostModule module = {.start = fields[5] ? strtoull(fields[5], NULL, 16) : 0};
        if (module.start == 0)
            continue;
        g_strlcpy(module.name, fields[0], sizeof module.name);
        module.size = (uint32_t)strtoul(fields[1], NULL, 10);
        g_array_append_val(modules, module);
    }
    g_array_sort(modules, host_module_compare);
    /* Since Linux 6.4 the size counts data that lies elsewhere. */
    for (guint i = 0; i + 1 < modules->len; i++) {
        HostModule *module = &g_array_index(modules, HostModule, i);
        module->size = (uint32_t)MIN(module->size, module[1].start - module->start);
    }
    return modules;
}

BuildId host_module_build_id(const char *name)
{
    g_autofree char *notes = g_strdup_printf("/sys/module/%s/notes/.note.gnu.build-id", name);
    return strchr(name, '/') ? (BuildId){0} : build_id_in_notes(notes);
}

void host_describe_module(const Event *event, uint64_t time, const HostModule *module,
                          GByteArray *out)
{
    g_autofree char *path = g_strdup_printf("[%s]", module->name);
    MapRecord map = {module->start, module->size, 0, path, host_module_build_id(module->name)};
    encode_kernel_map(out, event, time, &map);
}

void host_describe_kernel(const Event *event, const GArray *modules, GByteArray *out)
{
    MapRecord kernel = {.build_id = host_kernel_build_id()};
    kernel.path = find_kernel_text(&kernel.start);
    kernel.offset = kernel.start;
    uint64_t end = UINT64_MAX;
    for (guint i = 0; i < modules->len; i++) {
        uint64_t start = g_array_index(modules, HostModule, i).start;
        if (start > kernel.start)
            end = MIN(end, start);
    }
    kernel.size = kernel.start ? end - kernel.start : 0;
    encode_kernel_map(out, event, 0, &kernel);
    for (guint i = 0; i < modules->len; i++)
        host_describe_module(event, 0, &g_array_index(modules, HostModule, i), out);
}

typedef struct {
    const Event *event;
    GByteArray *out;
} CgroupListing;

static void describe_cgroup(void *data, uint64_t id, const char *path)
{
    const CgroupListing *listing = data;
    encode_cgroup(listing->out, listing->event, id, path);
}

void host_describe_cgroups(const Event *event, GByteArray *out)
{
    cgroup_visit_all(describe_cgroup, &(CgroupListing){event, out});
}

uint64_t host_clock(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return nanoseconds_of(now);
}
