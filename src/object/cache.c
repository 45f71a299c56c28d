#include "object/cache.h"

#include "base/error.h"
#include "base/folder.h"
#include "base/owner.h"
#include "object/file_identity.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define ORIGIN_FILE "origin"

/* A relative HOME would lead into the current folder. Nothing can lie under /dev/null. */
static char *under_home(const char *name)
{
    const char *home = g_get_home_dir();
    return g_build_filename(g_path_is_absolute(home) ? home : "/dev/null", name, NULL);
}

char *cache_folder(const CacheSettings *settings)
{
    const char *named = settings->folder ? settings->folder : g_getenv("XDG_CACHE_HOME");
    bool usable = settings->folder || (named && g_path_is_absolute(named));
    return usable ? g_build_filename(named, "sonde", NULL) : under_home(".cache/sonde");
}

char *cache_perf_folder(const CacheSettings *settings)
{
    const char *named = settings->folder ? settings->folder : g_getenv("PERF_BUILDID_DIR");
    return named && *named ? g_strdup(named) : under_home(".debug");
}

BuildId cache_id_of(const ElfFile *file)
{
    return file->build_id.size ? file->build_id : search_fingerprint_id(elf_file_fingerprint(file));
}

static void entry_clear(void *data)
{
    CacheEntry *entry = data;
    g_free(entry->folder);
    g_free(entry->build_id);
    g_free(entry->origin);
}

/* What a killed sonde left half copied counts too, and goes with the entry. */
static uint64_t size_of_folder(const char *path)
{
    uint64_t size = 0;
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        struct stat status;
        size += lstat(file, &status) == 0 ? (uint64_t)status.st_size : 0;
    }
    return size;
}

static void list_entries(const char *root, const char *prefix, GArray *entries)
{
    g_autofree char *path = g_build_filename(root, prefix, NULL);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *place = g_build_filename(path, name, NULL);
        struct stat status;
        if (lstat(place, &status) != 0 || !S_ISDIR(status.st_mode))
            continue;
        g_autofree char *origin = g_build_filename(place, ORIGIN_FILE, NULL);
        CacheEntry entry = {
            .folder = g_strdup(place),
            .build_id = g_strconcat(prefix, name, NULL),
            .size = size_of_folder(place),
            .used_ns = file_time_ns(status.st_mtim),
        };
        if (!g_file_get_contents(origin, &entry.origin, NULL, NULL))
            entry.origin = g_strdup("");
        g_array_append_val(entries, entry);
    }
}

static int longest_unused_first(const void *left, const void *right)
{
    const CacheEntry *a = left;
    const CacheEntry *b = right;
    return (a->used_ns > b->used_ns) - (a->used_ns < b->used_ns);
}

GArray *cache_list(const CacheSettings *settings)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(CacheEntry));
    g_array_set_clear_func(entries, entry_clear);
    g_autofree char *cache = cache_folder(settings);
    g_autofree char *root = g_build_filename(cache, ".build-id", NULL);
    g_autoptr(GDir) folder = g_dir_open(root, 0, NULL);
    for (const char *prefix; folder && (prefix = g_dir_read_name(folder));)
        list_entries(root, prefix, entries);
    g_array_sort(entries, longest_unused_first);
    return entries;
}

static void trim(const CacheSettings *settings)
{
    g_autoptr(GArray) entries = cache_list(settings);
    uint64_t kept = 0;
    for (guint i = entries->len; i-- > 0;) {
        const CacheEntry *entry = &g_array_index(entries, CacheEntry, i);
        /* One that could never fit does not push out the others. */
        bool fits = entry->size <= settings->size;
        kept += fits ? entry->size : 0;
        if (!fits || kept > settings->size)
            folder_remove(entry->folder);
    }
}

/* Under sudo the home may still be the user's, who could not use what root left there, and could
 * steer what root writes. */
static bool is_ours(const char *cache)
{
    g_autofree char *path = g_canonicalize_filename(cache, NULL);
    struct stat status;
    while (stat(path, &status) != 0) {
        char *slash = strrchr(path, '/');
        if (slash == path)
            return false;
        *slash = '\0';
    }
    return S_ISDIR(status.st_mode) && owner_check(&status, path, NULL) && access(path, W_OK) == 0;
}

/* A stripped file has the build id of the whole one, which is the better to keep. */
static bool holds(const char *path, const BuildId *id, size_t least_size)
{
    g_autoptr(ElfFile) file = elf_file_open(path, ELF_ACCESS_MAP);
    if (!file || file->size < least_size)
        return false;
    BuildId actual = cache_id_of(file);
    return build_id_equal(&actual, id);
}

/* Never a hard link, which a later write to the original would change. */
static bool copy_bytes(int from, int to, size_t size)
{
    if (ioctl(to, FICLONE, from) == 0)
        return true;
    for (off_t done = 0; (size_t)done < size;) {
        if (sendfile(to, from, &done, size - (size_t)done) <= 0)
            return false;
    }
    return true;
}

/* `from` is -1 for a file that is only in memory. */
static bool write_copy(const ElfFile *file, int from, const char *path)
{
    g_autofree char *partial = g_strconcat(path, ".XXXXXX", NULL);
    int to = g_mkstemp_full(partial, O_WRONLY | O_CLOEXEC, 0600);
    if (to < 0)
        return false;
    errno = ESTALE;
    bool copied = from < 0 ? write(to, file->image, file->size) == (ssize_t)file->size
                           : copy_bytes(from, to, file->size) && elf_file_is_at(file, from);
    if (close(to) == 0 && copied && rename(partial, path) == 0)
        return true;
    int cause = errno;
    unlink(partial);
    errno = cause;
    return false;
}

typedef struct {
    const ElfFile *file;
    BuildId id;
    const char *role;
    const char *origin;
} Candidate;

/* A file that can no longer be reached is passed over. */
static bool keep(const char *cache, const Candidate *candidate, bool *grew, GError **error)
{
    const ElfFile *file = candidate->file;
    g_autofree char *entry = search_store_entry(cache, &candidate->id);
    g_autofree char *path = g_build_filename(entry, candidate->role, NULL);
    if (holds(path, &candidate->id, file->size)) {
        utimensat(AT_FDCWD, entry, NULL, 0);
        return true;
    }
    int from = file->path ? elf_file_reopen(file, candidate->origin) : -1;
    if (file->path && from < 0)
        return true;
    g_autofree char *origin = g_build_filename(entry, ORIGIN_FILE, NULL);
    *grew = true;
    bool kept = g_mkdir_with_parents(entry, 0700) == 0 && write_copy(file, from, path);
    int cause = errno;
    if (from >= 0)
        close(from);
    if (!kept)
        return error_set(error, "cannot keep %s in %s: %s", candidate->origin, cache,
                         g_strerror(cause));
    return g_file_set_contents_full(origin, candidate->origin, -1, G_FILE_SET_CONTENTS_NONE, 0600,
                                    error);
}

void cache_keep_objects(const CacheSettings *settings, const GPtrArray *objects,
                        Diagnostics *diagnostics)
{
    g_autofree char *cache = cache_folder(settings);
    if (!is_ours(cache))
        return;
    g_autoptr(GError) error = NULL;
    bool grew = false;
    uint64_t room = settings->size;
    for (guint i = 0; i < objects->len && !error; i++) {
        Object *object = objects->pdata[i];
        const ObjectKey *key = object_key(object);
        bool is_vdso = key->kind == OBJECT_VDSO;
        const ElfFile *file = is_vdso || key->kind == OBJECT_FILE ? object_file(object) : NULL;
        if (!file || file->size > room)
            continue;
        room -= file->size;
        Candidate candidate = {file, file->build_id, is_vdso ? "vdso" : "elf", key->path};
        if (!candidate.id.size)
            candidate.id = search_fingerprint_id(object_fingerprint(object));
        if (candidate.id.size)
            keep(cache, &candidate, &grew, &error);
    }
    if (error)
        diagnostics_add(diagnostics, "%s; -N records without the cache", error->message);
    if (grew)
        trim(settings);
}

/* objcopy --only-keep-debug leaves the headers of the code, without its bytes. */
static bool is_debug_file(const ElfFile *file)
{
    for (size_t i = 0; i < file->section_count; i++) {
        const GElf_Shdr *header = &file->sections[i].header;
        if (header->sh_flags & SHF_EXECINSTR)
            return header->sh_type == SHT_NOBITS;
    }
    return file->section_count > 0;
}

/* A binary and its debug file share an entry, which stays or goes whole. */
static uint64_t size_of_entry_with(const char *cache, const Candidate *candidate)
{
    g_autofree char *entry = search_store_entry(cache, &candidate->id);
    g_autofree char *other =
        g_build_filename(entry, g_str_equal(candidate->role, "elf") ? "debug" : "elf", NULL);
    struct stat status;
    return candidate->file->size + strlen(candidate->origin) +
           (stat(other, &status) == 0 ? (uint64_t)status.st_size : 0);
}

bool cache_add(const CacheSettings *settings, const ElfFile *file, const char *origin,
               GError **error)
{
    g_autofree char *cache = cache_folder(settings);
    if (!is_ours(cache))
        return error_set(error, "the cache %s is not yours to write; set XDG_CACHE_HOME", cache);
    Candidate candidate = {file, cache_id_of(file), is_debug_file(file) ? "debug" : "elf", origin};
    if (size_of_entry_with(cache, &candidate) > settings->size)
        return error_set(
            error, "%s does not fit in the cache; raise cache.size with 'sonde config'", origin);
    bool grew = false;
    bool kept = keep(cache, &candidate, &grew, error);
    trim(settings);
    return kept;
}
