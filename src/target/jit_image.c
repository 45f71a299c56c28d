/* One program's generated code: reading its files, and naming its frames from them. */
#include "base/descriptor.h"
#include "stream/host.h"
#include "target/jit_state.h"
#include "target/jit_stored.h"

#include <unistd.h>

/* A named offset: this bit, the function's place in `named`, and 32 bits within the function. */
#define NAMED (UINT64_C(1) << 62)

enum {
    POLL_INTERVAL_US = 5000,
    MAP_POLL_INTERVAL_US = 50 * 1000,
    /* Files are stamped by a coarse clock. */
    FILE_TIME_SLACK_NS = 20 * 1000 * 1000,
    MOST_ANCESTORS = 16,
};

/* An offset that is an address had no name at its time. From a pipe the names come later, and then
 * one that is undisputed will do. */
static const JitFunction *function_at(JitImage *image, uint64_t offset, uint32_t *within)
{
    Jit *jit = image->jit;
    *within = (uint32_t)offset;
    if (offset & NAMED) {
        uint64_t place = (offset ^ NAMED) >> 32;
        return place < image->named->len ? image->named->pdata[place] : NULL;
    }
    if (jit->recording || jit->options.watched || !jit->header->run.version)
        return NULL;
    JitTable any_time = image->dumped;
    any_time.untimed = true;
    const JitFunction *function =
        jit_table_find(any_time.functions ? &any_time : &image->mapped, offset, 0);
    *within = function ? (uint32_t)(offset - function->address) : 0;
    return function;
}

static bool provide_symbol(void *image, uint64_t offset, Symbol *symbol)
{
    uint32_t within;
    const JitFunction *function = function_at(image, offset, &within);
    if (!function || !function->name)
        return false;
    *symbol = (Symbol){.offset = offset - within, .size = function->size, .name = function->name};
    return true;
}

static const SourceLevel *provide_source(void *data, uint64_t offset)
{
    JitImage *image = data;
    uint32_t within;
    const JitFunction *function = function_at(image, offset, &within);
    const JitLine *line = function ? jit_function_line(function, within) : NULL;
    if (!line)
        return NULL;
    image->jit->level = (SourceLevel){.file = line->file, .line = line->line};
    return &image->jit->level;
}

static bool is_same_function(const JitFunction *a, const JitFunction *b)
{
    return a->address == b->address && a->size == b->size && g_strcmp0(a->name, b->name) == 0;
}

/* A recording holds no code, so the jitdump is read again. It must still have that very function.
 */
static bool provide_code(void *data, uint64_t offset, Arena *arena, Code *code)
{
    const JitImage *image = data;
    uint32_t within;
    const JitFunction *wanted = function_at(data, offset, &within);
    if (!wanted || !image->dump_path)
        return false;
    JitHome home;
    struct stat status;
    jit_home_open(&home, image->pid, &image->jit->options);
    g_auto(Descriptor) folder = jit_home_folder(&home, image->dump_path);
    int fd = jit_home_file(&home, folder, image->dump_path, &image->jit->options, &status);
    jit_home_close(&home);
    if (fd < 0)
        return false;
    JitTable table = {0};
    JitDump *dump = jit_dump_new(fd, &table);
    jit_dump_read(dump);
    table.untimed = false;
    const JitFunction *found = jit_table_find(&table, wanted->address, wanted->time);
    bool is_read = found && found->time == wanted->time && is_same_function(found, wanted) &&
                   jit_dump_read_code(dump, found, arena, code);
    jit_dump_free(dump);
    jit_table_clear(&table);
    return is_read;
}

JitImage *jit_image_new(Jit *jit, int32_t pid, uint64_t first_time)
{
    /* perf's name for a process's generated code. */
    g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", pid);
    ObjectKey key = {.kind = OBJECT_ANONYMOUS, .path = path, .file.generation = first_time};
    JitImage *image = g_new(JitImage, 1);
    *image = (JitImage){.jit = jit,
                        .pid = pid,
                        .first_time = first_time,
                        .object = object_store_get(jit->store, &key, pid),
                        .home = {.root = -1, .tmp = -1},
                        .dump_folder = -1,
                        .named = g_ptr_array_new()};
    if (jit->options.live)
        jit_home_open(&image->home, pid, &jit->options);
    if (!jit->options.live || jit->options.watched) {
        object_set_symbol_provider(image->object, provide_symbol, image);
        object_set_source_provider(image->object, provide_source);
        object_set_code_provider(image->object, provide_code);
    }
    return image;
}

static void close_files(JitImage *image)
{
    g_clear_pointer(&image->dump, jit_dump_free);
    jit_home_close(&image->home);
    if (image->dump_folder >= 0)
        close(image->dump_folder);
    image->dump_folder = -1;
}

void jit_image_release(JitImage *image)
{
    close_files(image);
    jit_table_clear(&image->dumped);
    jit_table_clear(&image->mapped);
    jit_hits_clear(&image->hits);
    rules_clear(&image->jit->rules);
    arena_clear(&image->jit->rule_arena);
    image->loaded = true;
}

void jit_image_free(JitImage *image)
{
    jit_image_release(image);
    jit_places_clear(&image->places);
    g_ptr_array_unref(image->named);
    g_free(image->dump_path);
    g_free(image);
}

static const struct perf_event_attr *first_attr(const Jit *jit)
{
    static const struct perf_event_attr none;
    return jit->header->events->len ? &header_event(jit->header, 0)->attr : &none;
}

static void open_dump(JitImage *image)
{
    Jit *jit = image->jit;
    struct stat status;
    image->dump_folder = jit_home_folder(&image->home, image->dump_path);
    int fd =
        jit_home_file(&image->home, image->dump_folder, image->dump_path, &jit->options, &status);
    if (fd < 0)
        return;
    image->dump = jit_dump_new(fd, &image->dumped);
    const struct perf_event_attr *attr = first_attr(jit);
    image->dumped.untimed = !attr->use_clockid || attr->clockid != CLOCK_MONOTONIC;
}

void jit_image_set_dump(JitImage *image, const char *path)
{
    if (image->dump_path)
        return;
    image->dump_path = g_strdup(path);
    if (image->jit->options.live)
        open_dump(image);
}

/* 0 when it cannot be told. */
static int64_t wall_time(const Jit *jit, uint64_t time)
{
    ClockReference clock = jit->header->clock;
    if (jit->options.live) {
        clock.wall_ns = host_clock(CLOCK_REALTIME);
        clock.reading_ns = host_clock(first_attr(jit)->clockid);
    }
    return time && clock.wall_ns ? (int64_t)(clock.wall_ns + time - clock.reading_ns) : 0;
}

static bool is_own_map(const JitImage *image, const struct stat *status)
{
    double written = (double)status->st_mtim.tv_sec * 1e9 + (double)status->st_mtim.tv_nsec;
    int64_t born = image->born ? wall_time(image->jit, image->born) : image->home.start_ns;
    int64_t replaced = wall_time(image->jit, image->replaced);
    return written + FILE_TIME_SLACK_NS >= (double)born &&
           (!replaced || written <= (double)replaced);
}

static void read_map(JitImage *image)
{
    const ObjectStoreOptions *options = &image->jit->options;
    g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", image->home.inner_pid);
    struct stat status;
    int fd = jit_home_file(&image->home, image->home.tmp, path, options, &status);
    if (fd < 0)
        return;
    if (is_own_map(image, &status)) {
        if (!jit_map_read(fd, &image->mapped, options->watched ? &image->map_position : NULL))
            diagnostics_add(options->diagnostics,
                            "%s has a line of more than %d MiB, and was read only up to it", path,
                            JIT_MAP_LINE_LIMIT >> 20);
        return;
    }
    close(fd);
    diagnostics_add(options->diagnostics,
                    "%s was not used for a program that had its pid at another time", path);
}

/* A runtime that writes both may have died, or still run, with the end of its dump in a buffer.
 * What the map lists after the dump's last function then counts from that function's time. */
static void finish_dump_from_map(JitTable *dumped, const GPtrArray *mapped)
{
    const JitFunction *last = dumped->functions->pdata[dumped->functions->len - 1];
    guint next = mapped->len;
    while (next > 0 && !is_same_function(mapped->pdata[next - 1], last))
        next--;
    for (; next > 0 && next < mapped->len; next++)
        jit_table_add(dumped, mapped->pdata[next]);
}

static void read_files(JitImage *image)
{
    Diagnostics *diagnostics = image->jit->options.diagnostics;
    if (image->dump && !jit_dump_read(image->dump))
        diagnostics_add(diagnostics, "%s is damaged, and was read only in part", image->dump_path);
    read_map(image);
    if (image->dumped.functions && image->mapped.functions)
        finish_dump_from_map(&image->dumped, image->mapped.functions);
    if (image->dumped.functions && image->dumped.untimed)
        diagnostics_add(diagnostics,
                        "a jitdump is on another clock than the samples, so addresses that it "
                        "reuses have no name; record with -k monotonic");
}

void jit_image_load(JitImage *image)
{
    Jit *jit = image->jit;
    if (image->loaded)
        return;
    image->loaded = true;
    if (jit->options.live) {
        read_files(image);
        return;
    }
    if (jit->header->run.version && jit->recording && !jit->read_ahead) {
        jit->read_ahead = true;
        jit->unfinished = !jit_stored_read_ahead(jit, jit->recording);
    }
    if (image->dumped.functions || image->mapped.functions ||
        (jit->header->run.version && !jit->unfinished))
        return;
    jit_home_open(&image->home, image->pid, &jit->options);
    if (image->dump_path)
        open_dump(image);
    read_files(image);
    close_files(image);
}

/* While the program runs, its files are still growing. */
static void catch_up(JitImage *image)
{
    if (!image->jit->options.live) {
        jit_image_load(image);
    } else if (image->dump && g_get_monotonic_time() - image->polled_us > POLL_INTERVAL_US) {
        jit_dump_read(image->dump);
        image->polled_us = g_get_monotonic_time();
    }
    if (image->jit->options.watched && !image->dumped.functions &&
        g_get_monotonic_time() - image->map_polled_us > MAP_POLL_INTERVAL_US) {
        read_map(image);
        image->map_polled_us = g_get_monotonic_time();
    }
}

static const JitFunction *find(JitImage *image, uint64_t address, uint64_t time)
{
    for (int i = 0; image && i < MOST_ANCESTORS; i++, time = image->born, image = image->parent) {
        catch_up(image);
        const JitTable *table = image->dumped.functions ? &image->dumped : &image->mapped;
        const JitFunction *function = jit_table_find(table, address, time);
        if (function)
            return function;
    }
    return NULL;
}

static void note_hit(JitImage *image, uint64_t address, uint64_t time)
{
    for (int i = 0; image && i < MOST_ANCESTORS; i++, time = image->born, image = image->parent) {
        bool added;
        JitSpan *span = &jit_hits_insert(&image->hits, address, &added)->value;
        *span = (JitSpan){added ? time : MIN(span->first, time), MAX(span->last, time)};
    }
}

uint64_t jit_image_locate(JitImage *image, uint64_t address, uint64_t time)
{
    Jit *jit = image->jit;
    if (jit->options.live && !jit->options.watched) {
        note_hit(image, address, time);
        return address;
    }
    const JitFunction *function = find(image, address, time);
    if (!function || !function->name)
        return address & ~NAMED;
    bool added;
    JitPlacesSlot *slot = jit_places_insert(&image->places, function, &added);
    if (added) {
        slot->value = image->named->len;
        g_ptr_array_add(image->named, (void *)function);
    }
    return NAMED | (uint64_t)slot->value << 32 | (address - function->address);
}

const UnwindRule *jit_image_rule(JitImage *image, const Cpu *cpu, uint64_t address, uint64_t time)
{
    const JitFunction *function = find(image, address, time);
    if (!function || !function->eh_frame)
        return NULL;
    Jit *jit = image->jit;
    uint32_t offset = (uint32_t)(address - function->address);
    bool added;
    Pair key = {(uintptr_t)function, offset | (uint64_t)cpu->word_size << 32};
    RulesSlot *slot = rules_insert(&jit->rules, key, &added);
    if (added)
        slot->value = jit_function_rule(function, cpu, offset, &jit->rule_arena);
    return slot->value;
}
