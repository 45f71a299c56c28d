#include "probe/kernel_files.h"

#include "object/compressed_elf.h"
#include "object/kernel_image.h"
#include "object/locate.h"
#include "stream/host.h"

#include <sys/utsname.h>

static ElfFile *locate(const ObjectKey *key, const Search *search)
{
    struct utsname host;
    uname(&host);
    uint64_t bias;
    return kernel_image_locate(key, &(KernelPlace){host.release, ""},
                               &(ObjectStoreOptions){.search = *search}, &bias);
}

ElfFile *kernel_files_find_vmlinux(const Search *search)
{
    ObjectKey key = {OBJECT_KERNEL, "vmlinux", host_kernel_build_id()};
    ElfFile *file = locate(&key, search);
    return file || search->kallsyms
               ? file
               : locate_download(search, DEBUGINFOD_DEBUG_FILE, &key.build_id, key.path);
}

char *kernel_files_module_name(const ElfFile *module, const char *path)
{
    Cursor notes = module ? elf_file_contents(module, elf_file_section(module, ".modinfo"))
                          : (Cursor){.failed = true};
    while (!notes.failed && cursor_remaining(&notes)) {
        const char *note = cursor_string(&notes);
        if (g_str_has_prefix(note, "name="))
            return g_strdup(note + strlen("name="));
    }
    char *name = g_path_get_basename(path);
    name[strcspn(name, ".")] = '\0';
    return g_strdelimit(name, "-", '_');
}

/* Each line of modules.dep starts with a module's path and a colon. */
static char *installed_path(const char *name, const Search *search)
{
    struct utsname host;
    uname(&host);
    g_autofree char *folder = g_build_filename("/lib/modules", host.release, NULL);
    g_autofree char *index = g_build_filename(folder, "modules.dep", NULL);
    g_autofree char *rooted = search_rooted(search, index);
    g_autofree char *text = NULL;
    g_file_get_contents(rooted, &text, NULL, NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        line[strcspn(line, ":")] = '\0';
        g_autofree char *candidate = kernel_files_module_name(NULL, line);
        if (*line && g_str_equal(candidate, name))
            return g_canonicalize_filename(line, folder);
    }
    return NULL;
}

ElfFile *kernel_files_find_module(const char *name, const Search *search, char **path)
{
    g_autofree char *installed = installed_path(name, search);
    g_autofree char *rooted = installed ? search_rooted(search, installed) : NULL;
    ElfFile *file = rooted ? compressed_elf_open(rooted) : NULL;
    ObjectKey loaded = {OBJECT_MODULE, installed ? installed : name, host_module_build_id(name)};
    if (loaded.build_id.size && !(file && build_id_equal(&file->build_id, &loaded.build_id))) {
        g_clear_pointer(&file, elf_file_free);
        file = locate(&loaded, search);
    }
    *path = file ? g_strdup(file->path ? file->path : rooted) : NULL;
    return file;
}

ElfFile *kernel_files_find_module_debug(const ElfFile *module, const char *path,
                                        const Search *search)
{
    /* Distributions keep it under the module's own path, less the suffix of any compression. */
    const char *suffix = g_strrstr(path, ".ko");
    const char *installed = strstr(path, "/lib/modules/");
    static const char *const endings[] = {".ko", ".ko.debug"};
    for (size_t i = 0; installed && suffix > installed && i < G_N_ELEMENTS(endings); i++) {
        g_autofree char *usual = g_strdup_printf("/usr/lib/debug%.*s%s", (int)(suffix - installed),
                                                 installed, endings[i]);
        g_autofree char *rooted = search_rooted(search, usual);
        g_autoptr(ElfFile) file = elf_file_open(rooted, ELF_ACCESS_MAP);
        if (file && file->build_id.size && build_id_equal(&file->build_id, &module->build_id))
            return g_steal_pointer(&file);
    }
    return locate_debug_file(module, path, search);
}
