#include "object/locate.h"

#include "object/compressed_elf.h"
#include "object/dwarf_file.h"
#include "object/file_identity.h"
#include "object/holds.h"
#include "object/vdso.h"

#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>

#define DEBUG_ROOT "/usr/lib/debug"

static bool has_build_id(const ElfFile *file, const BuildId *id)
{
    return file->build_id.size && build_id_equal(&file->build_id, id);
}

static bool matches(const ElfFile *file, const ObjectKey *key, uint64_t fingerprint, bool was_moved)
{
    if (key->build_id.size)
        return has_build_id(file, &key->build_id);
    if (fingerprint)
        return elf_file_fingerprint(file) == fingerprint;
    return was_moved || file_identity_matches(&key->file, file->path, &file->status);
}

static ElfFile *locate_vdso(const ObjectKey *key, bool live)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the auxiliary vector holds it as a number.
    const void *image = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!image || strcmp(key->path, "[vdso]") != 0)
        return NULL;
    /* The section headers come last. */
    const ElfW(Ehdr) *header = image;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    g_autoptr(ElfFile) file = elf_file_from_memory(image, size);
    return file && (live || has_build_id(file, &key->build_id)) ? g_steal_pointer(&file) : NULL;
}

static ElfFile *open_with_build_id(const char *path, const BuildId *id, ElfAccess access)
{
    g_autoptr(ElfFile) file = path ? elf_file_open(path, access) : NULL;
    return file && has_build_id(file, id) ? g_steal_pointer(&file) : NULL;
}

static ElfFile *open_any_with_build_id(const GPtrArray *paths, const BuildId *id, ElfAccess access)
{
    ElfFile *file = NULL;
    for (guint i = 0; i < paths->len && !file; i++)
        file = open_with_build_id(paths->pdata[i], id, access);
    return file;
}

ElfFile *locate_download(const Search *search, DebuginfodKind kind, const BuildId *id,
                         const char *name)
{
    g_autofree char *path = debuginfod_fetch(search->debuginfod, kind, id, name);
    return open_with_build_id(path, id, ELF_ACCESS_MAP);
}

static ElfFile *locate_stored_vdso(const ObjectKey *key, const Search *search)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    search_add_stored(search, &key->build_id, "vdso", paths);
    return open_any_with_build_id(paths, &key->build_id, ELF_ACCESS_MAP);
}

static ElfFile *locate_live_binary(const ObjectKey *key, uint64_t fingerprint, int32_t pid)
{
    g_autofree char *rooted = g_strdup_printf("/proc/%d/root%s", pid, key->path);
    g_autofree char *program = g_strdup_printf("/proc/%d/exe", pid);
    /* Only an identity can tell whether the process's program is this object. */
    bool has_identity = key->build_id.size || fingerprint || key->file.inode;
    const char *paths[] = {rooted, key->path, has_identity ? program : NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(paths) && paths[i]; i++) {
        g_autoptr(ElfFile) file = elf_file_open(paths[i], ELF_ACCESS_COPY);
        if (file && matches(file, key, fingerprint, false))
            return g_steal_pointer(&file);
    }
    return NULL;
}

static ElfFile *locate_recorded_binary(const ObjectKey *key, uint64_t fingerprint,
                                       const Search *search)
{
    BuildId id = key->build_id.size ? key->build_id : search_fingerprint_id(fingerprint);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    search_add_places(search, key->path, paths);
    guint own_place = paths->len - 1;
    search_add_stored(search, &id, "elf", paths);

    ElfFile *file = NULL;
    for (guint i = 0; i < paths->len && !file; i++) {
        file = elf_file_open(paths->pdata[i], ELF_ACCESS_MAP);
        if (file && !matches(file, key, fingerprint, i != own_place || search->symfs))
            g_clear_pointer(&file, elf_file_free);
    }
    if (!file)
        file = locate_download(search, DEBUGINFOD_BINARY, &key->build_id, key->path);
    if (file && id.size)
        search_note_stored(search, &id, "elf", file->path);
    else if (file)
        search_note_placed(search, key->path, file->path);
    return file;
}

ElfFile *locate_binary(const ObjectKey *key, uint64_t fingerprint, int32_t pid,
                       const ObjectStoreOptions *options)
{
    const Search *search = &options->search;
    if (key->kind == OBJECT_VDSO && options->live && g_str_equal(key->path, "[vdso32]"))
        return vdso_read_narrow(pid);
    if (key->kind == OBJECT_VDSO && options->live && vdso_own_is_narrow())
        return vdso_read_wide(pid);
    if (key->kind == OBJECT_VDSO) {
        ElfFile *running = locate_vdso(key, options->live);
        return running ? running : locate_stored_vdso(key, search);
    }
    if (key->kind != OBJECT_FILE || key->path[0] != '/')
        return NULL;
    ElfFile *file = options->holds ? holds_open(options->holds, key) : NULL;
    if (!file)
        file = options->live ? locate_live_binary(key, fingerprint, pid)
                             : locate_recorded_binary(key, fingerprint, search);
    g_autofree char *other = file ? NULL : search_find_file(search, key->path);
    g_autoptr(ElfFile) impostor = other ? elf_file_open(other, ELF_ACCESS_MAP) : NULL;
    if (impostor && key->file.major == FILE_DEVICE_FOREIGN)
        diagnostics_add(options->diagnostics,
                        "some code ran on another machine or in a container and has no build id, "
                        "so the files here are not used for it; give the right ones with --symfs");
    else if (impostor)
        diagnostics_add(options->diagnostics,
                        "%s has changed since it was recorded, so it is not used: put back the "
                        "file that ran, or record again",
                        key->path);
    return file;
}

static ElfFile *locate_by_build_id(const BuildId *id, ElfAccess access, const Search *search)
{
    if (!id->size)
        return NULL;
    BuildIdText hex = build_id_text(id);
    char *path = g_strdup_printf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex.text, hex.text + 2);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, path);
    if (search->symfs)
        g_ptr_array_add(paths, search_rooted(search, path));
    search_add_stored(search, id, "debug", paths);
    return open_any_with_build_id(paths, id, access);
}

static ElfFile *locate_by_debuglink(const ElfFile *binary, const char *binary_path,
                                    const Search *search)
{
    static const struct {
        const char *root;
        const char *subfolder;
    } places[] = {{"/", ""}, {"/", ".debug"}, {DEBUG_ROOT, ""}};

    Cursor link = elf_file_contents(binary, elf_file_section(binary, ".gnu_debuglink"));
    const char *name = cursor_string(&link);
    cursor_bytes(&link, 3 - strlen(name) % 4);
    uint32_t crc = cursor_u32(&link);
    if (link.failed)
        return NULL;

    g_autofree char *folder = g_path_get_dirname(binary_path);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path =
            g_build_filename(places[i].root, folder, places[i].subfolder, name, NULL);
        g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
        search_add_places(search, path, paths);
        for (guint j = 0; j < paths->len; j++) {
            g_autoptr(ElfFile) file = elf_file_open(paths->pdata[j], binary->access);
            if (!file || (file->build_id.size && !has_build_id(file, &binary->build_id)) ||
                !elf_file_has_crc(file, crc))
                continue;
            if (!file->build_id.size)
                search_note_placed(search, path, file->path);
            return g_steal_pointer(&file);
        }
    }
    return NULL;
}

/* A store may have the binary as it was before it was stripped. */
static ElfFile *locate_unstripped(const ElfFile *binary, const Search *search)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    search_add_stored(search, &binary->build_id, "elf", paths);
    for (guint i = 0; i < paths->len; i++) {
        g_autoptr(ElfFile) file =
            open_with_build_id(paths->pdata[i], &binary->build_id, binary->access);
        if (file && file->size > binary->size)
            return g_steal_pointer(&file);
    }
    return NULL;
}

ElfFile *locate_debug_file(const ElfFile *binary, const char *path, const Search *search)
{
    const BuildId *id = &binary->build_id;
    ElfFile *file = locate_by_build_id(id, binary->access, search);
    if (!file)
        file = locate_by_debuglink(binary, path, search);
    if (!file && !dwarf_file_is_in(binary))
        file = locate_unstripped(binary, search);
    if (!file && !dwarf_file_is_in(binary))
        file = locate_download(search, DEBUGINFOD_DEBUG_FILE, id, path);
    if (file && file->build_id.size)
        search_note_stored(search, id, "debug", file->path);
    return file;
}

ElfFile *locate_shared_dwarf(const ElfFile *file, const char *binary_path, const Search *search)
{
    Cursor link = elf_file_contents(file, elf_file_section(file, ".gnu_debugaltlink"));
    const char *name = cursor_string(&link);
    if (link.failed || !file->path)
        return NULL;
    BuildId id = build_id_make(link.at, cursor_remaining(&link));
    ElfFile *shared = locate_by_build_id(&id, file->access, search);

    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    if (name[0] == '/') {
        search_add_places(search, name, paths);
    } else {
        /* It starts from the real file, which a build-id folder only links to. */
        g_autofree char *real_path = realpath(file->path, NULL);
        g_autofree char *folder = g_path_get_dirname(real_path ? real_path : file->path);
        g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    }
    if (!shared)
        shared = open_any_with_build_id(paths, &id, file->access);
    if (!shared)
        shared = locate_download(search, DEBUGINFOD_DEBUG_FILE, &id, binary_path);
    if (shared)
        search_note_stored(search, &id, "debug", shared->path);
    return shared;
}

ElfFile *locate_embedded_symbols(const ElfFile *binary)
{
    return compressed_elf_unpack(
        elf_file_contents(binary, elf_file_section(binary, ".gnu_debugdata")));
}
