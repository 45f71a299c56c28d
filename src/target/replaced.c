#include "target/replaced.h"

#include "object/elf_file.h"
#include "object/file_identity.h"

/* The latest that it can have been, on the wall clock. */
static int64_t mapping_time(const Header *header, const Record *map)
{
    const ClockReference *clock = &header->clock;
    if (map->time && clock->wall_ns)
        return (int64_t)(clock->wall_ns + map->time - clock->reading_ns);
    if (header->is_pipe)
        return INT64_MAX;
    /* The file was last written after its last sample, though its time may lag by a clock tick. */
    const uint64_t tick_ns = 10000000;
    uint64_t age = map->time && map->time < header->last_sample_time
                       ? header->last_sample_time - map->time
                       : 0;
    return (int64_t)((uint64_t)header->modified_ns + tick_ns - age);
}

/* One that came later, and has the listed id, is a true copy. */
static bool gave_listed_id(const Header *header, const ObjectKey *key, const struct stat *status)
{
    if (g_strcmp0(header->hostname, g_get_host_name()) != 0 ||
        file_time_ns(status->st_ctim) > header->modified_ns)
        return false;
    g_autoptr(ElfFile) file = elf_file_open(key->path, ELF_ACCESS_MAP);
    return file && build_id_equal(&file->build_id, &key->build_id);
}

static bool is_replaced_here(const Header *header, const Record *map, const ObjectKey *key)
{
    struct stat status;
    if (!key->file.inode || !header->modified_ns || key->path[0] != '/' ||
        stat(key->path, &status) != 0)
        return false;
    /* The change time alone would not do: perf moves it by linking the file into its cache. */
    int64_t written_ns = MIN(file_time_ns(status.st_mtim), file_time_ns(status.st_ctim));
    if (written_ns <= mapping_time(header, map) &&
        file_identity_matches(&key->file, key->path, &status))
        return false;
    return !key->build_id.size || gave_listed_id(header, key, &status);
}

static bool is_marked(const Search *search, const ObjectKey *key)
{
    if (!search->packed_replaced)
        return false;
    g_autofree char *path = g_strndup(key->path, object_path_length(key->path));
    g_autofree char *marker = search_marker(search->packed_replaced, path);
    return g_file_test(marker, G_FILE_TEST_EXISTS);
}

void replaced_check(const Header *header, const Search *search, const Record *map, ObjectKey *key)
{
    if (search->symfs || !(is_marked(search, key) || is_replaced_here(header, map, key)))
        return;
    key->build_id = (BuildId){0};
    file_identity_set_stamp(&key->file, FILE_STAMP_LOST);
}
