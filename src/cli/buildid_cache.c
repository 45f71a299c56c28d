#include "base/folder.h"
#include "cli/values.h"
#include "object/cache.h"
#include "views/output.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct {
    CacheSettings cache;
    const char *add;
    const char *remove;
    const char *purge;
    bool purge_all;
    bool list;
} Settings;

const Option cache_options[] = {
    {0, "buildid-dir", "FOLDER", NULL, option_string, offsetof(CacheSettings, folder)},
    {0, "cache-size", "SIZE", NULL, option_size, offsetof(CacheSettings, size)},
    {0},
};

static const Option options[] = {
    {'a', "add", "FILE,...", "Keep these binaries or debug files", option_list,
     offsetof(Settings, add)},
    {'r', "remove", "FILE,...", "Remove what has the build ids of these files", option_list,
     offsetof(Settings, remove)},
    {'p', "purge", "FILE,...", "Remove every version that came from these paths", option_list,
     offsetof(Settings, purge)},
    {'P', "purge-all", NULL, "Remove everything", option_flag, offsetof(Settings, purge_all)},
    {'l', "list", NULL, "List the build ids and paths, the longest unused first", option_flag,
     offsetof(Settings, list)},
    {'f', "force", .parse = option_ignored},
    {'v', "verbose", .parse = option_ignored},
    {'k', "kcore", "FILE", .parse = option_unsupported},
    {'M', "missing", "FILE", .parse = option_unsupported},
    {'u', "update", "FILE", .parse = option_unsupported},
    {0},
};

/* As a recording spells it, even if the file has gone. */
static char *real_path(const char *path)
{
    char *real = realpath(path, NULL);
    return real ? real : g_canonicalize_filename(path, NULL);
}

static ElfFile *open_file(const char *path, GError **error)
{
    ElfFile *file = elf_file_open(path, ELF_ACCESS_MAP);
    if (!file)
        error_format(error, 0, "%s is not a readable ELF file", path);
    return file;
}

static bool add_file(const CacheSettings *cache, const char *path, GError **error)
{
    g_autoptr(ElfFile) file = open_file(path, error);
    g_autofree char *origin = real_path(path);
    return file && cache_add(cache, file, origin, error);
}

static bool remove_entry(const char *folder, GError **error)
{
    folder_remove(folder);
    return !g_file_test(folder, G_FILE_TEST_EXISTS) ||
           error_set(error, "cannot remove %s; check whose it is", folder);
}

static bool remove_file(const CacheSettings *cache, const char *path, GError **error)
{
    g_autoptr(ElfFile) file = open_file(path, error);
    if (!file)
        return false;
    BuildId id = cache_id_of(file);
    g_autofree char *folder = cache_folder(cache);
    g_autofree char *entry = search_store_entry(folder, &id);
    if (!id.size || !g_file_test(entry, G_FILE_TEST_IS_DIR))
        return error_set(error, "%s is not in the cache; -p removes its older versions", path);
    return remove_entry(entry, error);
}

/* With no path, everything. */
static bool purge_path(const CacheSettings *cache, const char *path, GError **error)
{
    g_autofree char *origin = path ? real_path(path) : NULL;
    g_autoptr(GArray) entries = cache_list(cache);
    for (guint i = 0; i < entries->len; i++) {
        const CacheEntry *entry = &g_array_index(entries, CacheEntry, i);
        if ((!origin || g_str_equal(entry->origin, origin)) && !remove_entry(entry->folder, error))
            return false;
    }
    return true;
}

typedef bool Action(const CacheSettings *cache, const char *path, GError **error);

static bool for_each(const CacheSettings *cache, const char *list, Action *action, GError **error)
{
    g_auto(GStrv) paths = g_strsplit(list ? list : "", ",", 0);
    for (char **path = paths; *path; path++) {
        if (!action(cache, *path, error))
            return false;
    }
    return true;
}

static bool list(const CacheSettings *cache, GError **error)
{
    g_auto(Output) output = {0};
    output_init(&output, STDOUT_FILENO, "standard output");
    g_autoptr(GArray) entries = cache_list(cache);
    for (guint i = 0; i < entries->len; i++) {
        const CacheEntry *entry = &g_array_index(entries, CacheEntry, i);
        output_name(&output, entry->build_id, 0);
        output_text(&output, " ");
        output_name(&output, entry->origin, 0);
        output_text(&output, "\n");
    }
    return output_flush(&output, error);
}

static int run(void *data, const Invocation *invocation, GError **error)
{
    const Settings *settings = data;
    const CacheSettings *cache = &settings->cache;
    if (!settings->add && !settings->remove && !settings->purge && !settings->purge_all &&
        !settings->list) {
        error_format(error, 0, "nothing to do; give -a, -r, -p, -P or -l");
        return EXIT_USAGE;
    }
    bool done = (!settings->purge_all || purge_path(cache, NULL, error)) &&
                for_each(cache, settings->purge, purge_path, error) &&
                for_each(cache, settings->remove, remove_file, error) &&
                for_each(cache, settings->add, add_file, error) &&
                (!settings->list || list(cache, error));
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

const Command buildid_cache_command = {
    .name = "buildid-cache",
    .summary = "Manage the copies of binaries that old recordings are read with",
    .examples = "sonde buildid-cache -l\n"
                "sonde buildid-cache -a ./app,./app.debug\n",
    .groups = {{options}, {cache_options, offsetof(Settings, cache)}},
    .defaults = &(const Settings){.cache.size = CACHE_DEFAULT_SIZE},
    .settings_size = sizeof(Settings),
    .run = run,
};
