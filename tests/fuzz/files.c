/* The parsers that read from a descriptor. */
#include "profile/archive.h"
#include "profile/loader.h"
#include "target/jit_formats.h"
#include "targets.h"

#include <sys/mman.h>
#include <unistd.h>

/* Nothing can be read or made below this, whatever paths a recording names. */
#define NOWHERE "/dev/null"

enum {
    MOST_FUNCTIONS_ASKED = 256,
};

static int memory_file(const uint8_t *bytes, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0 || pwrite(fd, bytes, size, 0) != (ssize_t)size)
        g_error("cannot make a file in memory");
    return fd;
}

static void print_payloads(const Profile *profile)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (DetailsId id = 0; id < profile->payloads->len; id++) {
        if (profile_payload(profile, id))
            payload_print(profile_payload(profile, id), g_string_truncate(text, 0));
    }
}

static bool load_profile(const char *path)
{
    RecordingOptions options = {
        .path = path,
        .force = true,
        .naming = {.inlines = true, .lines = true},
        .search.symfs = NOWHERE,
        .cache.folder = NOWHERE,
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(Recording) recording = recording_open(&options, &error);
    if (!recording)
        return false;
    g_autoptr(GPtrArray) recordings = g_ptr_array_new();
    g_ptr_array_add(recordings, recording);
    g_autoptr(Profile) profile = profile_load(recordings, LOAD_SAMPLES, KEEP_ALL_FIELDS, &error);
    if (!profile)
        return false;
    print_payloads(profile);
    return recording_samples_at(recording)->len > 0;
}

bool fuzz_recording(const uint8_t *bytes, size_t size)
{
    int fd = memory_file(bytes, size);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    /* An archive would be unpacked onto the disk, by a parser that is not ours. */
    bool understood = !archive_is_at(path) && load_profile(path);
    close(fd);
    return understood;
}

static void ask_about(const JitFunction *function, JitTable *table, JitDump *dump)
{
    uint32_t middle = function->size / 2;
    const JitFunction *found = jit_table_find(table, function->address + middle, function->time);
    fuzz_touch(found ? found->name : NULL);
    jit_table_want(table, function->address, 0, UINT64_MAX);
    const JitLine *line = jit_function_line(function, middle);
    fuzz_touch(line ? line->file : NULL);
    if (function->eh_frame)
        jit_function_rule(function, cpu_find("x86_64"), middle, &table->arena);
    Code code;
    if (dump)
        jit_dump_read_code(dump, function, &table->arena, &code);
}

static bool ask_table(JitTable *table, JitDump *dump)
{
    guint count = table->functions ? table->functions->len : 0;
    for (guint i = 0; i < MIN(count, MOST_FUNCTIONS_ASKED); i++)
        ask_about(table->functions->pdata[i], table, dump);
    return count > 0;
}

bool fuzz_jit_dump(const uint8_t *bytes, size_t size)
{
    JitTable table = {0};
    JitDump *dump = jit_dump_new(memory_file(bytes, size), &table);
    jit_dump_read(dump);
    bool understood = ask_table(&table, dump);
    jit_dump_free(dump);
    jit_table_clear(&table);
    return understood;
}

bool fuzz_jit_map(const uint8_t *bytes, size_t size)
{
    JitTable table = {0};
    jit_map_read(memory_file(bytes, size), &table, NULL);
    bool understood = ask_table(&table, NULL);
    jit_table_clear(&table);
    return understood;
}
