#include "record/probe_objects.h"

#include "base/error.h"
#include "probe/markers.h"

#include <errno.h>

struct ProbeObjects {
    const ScopeOptions *scope;
    const Search *search;
    GHashTable *opened;   /* From a path, or a name for the kernel, to its Binary. */
    GPtrArray *libraries; /* Of paths; NULL until they are needed. */
};

static const char kernel_name[] = "kernel";

ProbeObjects *probe_objects_new(const ScopeOptions *scope, const Search *search)
{
    ProbeObjects *objects = g_new(ProbeObjects, 1);
    *objects = (ProbeObjects){
        scope, search,
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)binary_free)};
    return objects;
}

void probe_objects_free(ProbeObjects *objects)
{
    g_hash_table_unref(objects->opened);
    g_clear_pointer(&objects->libraries, g_ptr_array_unref);
    g_free(objects);
}

static bool names_kernel(const char *name)
{
    return g_str_equal(name, kernel_name) || g_str_has_prefix(name, "kernel:");
}

static Binary *open_once(ProbeObjects *objects, const char *name, GError **error)
{
    Binary *binary = g_hash_table_lookup(objects->opened, name);
    if (binary)
        return binary;
    const char *colon = strchr(name, ':');
    binary = names_kernel(name)
                 ? binary_open_kernel(colon ? colon + 1 : NULL, objects->search, error)
                 : binary_open_program(name, objects->search, error);
    if (binary)
        g_hash_table_insert(objects->opened, g_strdup(name), binary);
    return binary;
}

/* 0 unless processes or threads are named. */
static int32_t first_task(const ScopeOptions *scope)
{
    const GArray *ids = scope->pids ? scope->pids : scope->tids;
    return ids && ids->len ? g_array_index(ids, int32_t, 0) : 0;
}

/* procfs gives the files of a task in a chroot with their jail's path, and those that it opened
 * before then as they are here. A container's root shows as /. */
static char *reach_file_of(int32_t task, const char *path)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/root", task);
    g_autofree char *root = g_file_read_link(link, NULL);
    if (!root || g_str_equal(root, "/"))
        return g_strconcat(link, path, NULL);
    bool is_inside = g_str_has_prefix(path, root) && path[strlen(root)] == '/';
    return is_inside ? g_strconcat(link, path + strlen(root), NULL) : g_strdup(path);
}

static char *running_program(int32_t task, GError **error)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", task);
    g_autofree char *path = g_file_read_link(link, NULL);
    if (!path) {
        error_format(error, 0, "there is no process %d, or this user may not look into it", task);
        return NULL;
    }
    /* Only the link still leads to a file that has been replaced. */
    return g_str_has_suffix(path, " (deleted)") ? g_steal_pointer(&link)
                                                : reach_file_of(task, path);
}

static char *program_path(const ScopeOptions *scope, GError **error)
{
    if (first_task(scope))
        return running_program(first_task(scope), error);
    if (!scope->command || scope->user) {
        error_format(error, 0, "there is no one program to look in");
        return NULL;
    }
    char *path = g_find_program_in_path(scope->command[0]);
    if (!path)
        error_format(error, -EXIT_NOT_FOUND, "there is no program '%s'", scope->command[0]);
    return path;
}

static Binary *open_program(ProbeObjects *objects, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autofree char *path = program_path(objects->scope, &failure);
    Binary *program = path ? open_once(objects, path, &failure) : NULL;
    if (failure)
        error_format(error, failure->code, "%s%s", failure->message,
                     failure->code < 0 ? "" : "; name the file to probe with --probe-in");
    return program;
}

/* `task` is 0 unless the paths are of a task's files. */
static void add_matches(GPtrArray *paths, const char *text, const char *pattern, int32_t task)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *path = g_match_info_fetch(match, 1);
        g_ptr_array_add(paths, task ? reach_file_of(task, path) : g_steal_pointer(&path));
    }
}

static void add_mapped_files(GPtrArray *paths, int32_t task)
{
    g_autofree char *maps = g_strdup_printf("/proc/%d/maps", task);
    g_autofree char *text = NULL;
    if (g_file_get_contents(maps, &text, NULL, NULL))
        add_matches(paths, text, "^\\S+ ..x. [^/\n]*(/.*)$", task);
}

/* Only the program's own loader knows which files it would take. */
static void add_needed_files(GPtrArray *paths, const Binary *program)
{
    Cursor contents = elf_file_contents(program->file, elf_file_section(program->file, ".interp"));
    const char *loader = cursor_string(&contents);
    char *arguments[] = {(char *)loader, "--list", program->path, NULL};
    g_autofree char *text = NULL;
    if (!contents.failed && g_spawn_sync(NULL, arguments, NULL, G_SPAWN_STDERR_TO_DEV_NULL, NULL,
                                         NULL, &text, NULL, NULL, NULL))
        add_matches(paths, text, "^\t(?:.* => )?(.*/.*) \\(0x\\w+\\)$", 0);
}

static const GPtrArray *libraries_of(ProbeObjects *objects, const Binary *program)
{
    if (objects->libraries)
        return objects->libraries;
    objects->libraries = g_ptr_array_new_with_free_func(g_free);
    if (first_task(objects->scope))
        add_mapped_files(objects->libraries, first_task(objects->scope));
    else
        add_needed_files(objects->libraries, program);
    return objects->libraries;
}

/* A place in a function or a source file that it has is its own, even if that place is wrong. */
static bool has_place(Binary *binary, const ProbePlace *place)
{
    g_autoptr(GError) cause = NULL;
    bool is_marker = place->kind == PLACE_MARKER;
    g_autoptr(GArray) found =
        (is_marker ? markers_find(binary, place, &cause) : sites_find(binary, place, &cause));
    if (found || is_marker)
        return found != NULL;
    return binary->dwarf && cause->code != ENOENT;
}

/* If no file has the place, planning it in the program says why. */
static Binary *find_by_place(ProbeObjects *objects, const ProbePlace *place, GError **error)
{
    Binary *program = open_program(objects, error);
    if (!program || place->kind == PLACE_ADDRESS || has_place(program, place))
        return program;
    const GPtrArray *libraries = libraries_of(objects, program);
    for (guint i = 0; i < libraries->len; i++) {
        Binary *library = open_once(objects, g_ptr_array_index(libraries, i), NULL);
        if (library && has_place(library, place))
            return library;
    }
    return program;
}

/* "libz" and "libz.so" both stand for libz.so.1. */
static Binary *find_by_name(ProbeObjects *objects, const char *name, GError **error)
{
    bool is_exact =
        names_kernel(name) || strchr(name, '/') || g_file_test(name, G_FILE_TEST_EXISTS);
    const Binary *program = is_exact ? NULL : open_program(objects, NULL);
    const GPtrArray *libraries = program ? libraries_of(objects, program) : NULL;
    for (guint i = 0; libraries && i < libraries->len; i++) {
        const char *path = g_ptr_array_index(libraries, i);
        const char *file = strrchr(path, '/') + 1;
        if (g_str_has_prefix(file, name) && strchr(".", file[strlen(name)]))
            return open_once(objects, path, error);
    }
    g_autofree char *in_path = is_exact ? NULL : g_find_program_in_path(name);
    return open_once(objects, in_path ? in_path : name, error);
}

/* A function that the kernel itself lacks may be in a loaded module. */
static Binary *find_in_modules(ProbeObjects *objects, Binary *kernel, const ProbePlace *place,
                               GError **error)
{
    if (!place->function || has_place(kernel, place))
        return kernel;
    const GArray *symbols = binary_listing(kernel)->symbols;
    for (guint i = 0; i < symbols->len; i++) {
        const ListedSymbol *entry = &g_array_index(symbols, ListedSymbol, i);
        if (entry->module && entry->is_code &&
            g_pattern_match_simple(place->function, entry->symbol.name)) {
            g_autofree char *name = g_strconcat(kernel_name, ":", entry->module, NULL);
            return open_once(objects, name, error);
        }
    }
    return kernel;
}

Binary *probe_objects_find(ProbeObjects *objects, const char *named, const ProbePlace *place,
                           GError **error)
{
    const ScopeOptions *scope = objects->scope;
    bool is_of_cpus =
        !first_task(scope) && !scope->user && (scope->all_cpus || scope->cpus || scope->cgroups);
    if (!named && is_of_cpus)
        named = kernel_name;
    Binary *binary =
        named ? find_by_name(objects, named, error) : find_by_place(objects, place, error);
    if (binary && binary->kind == BINARY_KERNEL)
        binary = find_in_modules(objects, binary, place, error);
    return binary && binary_check_running(binary, error) ? binary : NULL;
}
