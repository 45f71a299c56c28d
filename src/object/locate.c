#include "object/locate.h"

#include "object/file_identity.h"
#include "object/holds.h"
#include "object/vdso32.h"

#include <link.h>
#include <lzma.h>
#include <stdlib.h>
#include <sys/auxv.h>

#define DEBUG_ROOT "/usr/lib/debug"

enum {
    XZ_MEMORY_LIMIT = 1 << 28,
    LARGEST_EMBEDDED_FILE = 1 << 28,
};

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

ElfFile *locate_binary(const ObjectKey *key, uint64_t fingerprint, int32_t pid,
                       const ObjectStoreOptions *options)
{
    if (key->kind == OBJECT_VDSO && options->live && g_str_equal(key->path, "[vdso32]"))
        return vdso32_read(pid);
    if (key->kind == OBJECT_VDSO)
        return locate_vdso(key, options->live);
    if (key->kind != OBJECT_FILE || key->path[0] != '/')
        return NULL;
    ElfFile *held = options->holds ? holds_open(options->holds, key) : NULL;
    if (held)
        return held;

    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, search_rooted(&options->search, key->path));
    guint named_paths = 1;
    if (options->live && pid > 0) {
        g_ptr_array_insert(paths, 0, g_strdup_printf("/proc/%d/root%s", pid, key->path));
        named_paths++;
        /* Only an identity can tell whether the process's program is this object. */
        if (key->build_id.size || fingerprint || key->file.inode)
            g_ptr_array_add(paths, g_strdup_printf("/proc/%d/exe", pid));
    }

    bool changed = false;
    for (guint i = 0; i < paths->len; i++) {
        g_autoptr(ElfFile) file =
            elf_file_open(paths->pdata[i], options->live ? ELF_ACCESS_COPY : ELF_ACCESS_MAP);
        if (file && matches(file, key, fingerprint, options->search.symfs))
            return g_steal_pointer(&file);
        changed |= file && i < named_paths;
    }
    if (changed)
        diagnostics_add(options->diagnostics,
                        "%s has changed since it was recorded, so it is not used: put back the "
                        "file that ran, or record again",
                        key->path);
    return NULL;
}

static ElfFile *open_with_build_id(const char *path, const BuildId *id, ElfAccess access)
{
    g_autoptr(ElfFile) file = elf_file_open(path, access);
    return file && has_build_id(file, id) ? g_steal_pointer(&file) : NULL;
}

static ElfFile *locate_by_build_id(const BuildId *id, ElfAccess access)
{
    if (!id->size)
        return NULL;
    BuildIdText hex = build_id_text(id);
    g_autofree char *path =
        g_strdup_printf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex.text, hex.text + 2);
    return open_with_build_id(path, id, access);
}

static ElfFile *locate_by_debuglink(const ElfFile *binary, const char *binary_path)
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
        g_autoptr(ElfFile) file = elf_file_open(path, binary->access);
        if (file && (!file->build_id.size || has_build_id(file, &binary->build_id)) &&
            elf_file_has_crc(file, crc))
            return g_steal_pointer(&file);
    }
    return NULL;
}

ElfFile *locate_debug_file(const ElfFile *binary, const char *path)
{
    ElfFile *file = locate_by_build_id(&binary->build_id, binary->access);
    return file ? file : locate_by_debuglink(binary, path);
}

ElfFile *locate_shared_dwarf(const ElfFile *file)
{
    Cursor link = elf_file_contents(file, elf_file_section(file, ".gnu_debugaltlink"));
    const char *name = cursor_string(&link);
    if (link.failed || !file->path)
        return NULL;
    BuildId id = build_id_make(link.at, cursor_remaining(&link));
    ElfFile *shared = locate_by_build_id(&id, file->access);
    if (shared)
        return shared;

    /* A relative name starts from the real file, which a build-id folder only links to. */
    g_autofree char *real_path = realpath(file->path, NULL);
    g_autofree char *folder = g_path_get_dirname(real_path ? real_path : file->path);
    g_autofree char *path = g_build_filename(name[0] == '/' ? "/" : folder, name, NULL);
    return open_with_build_id(path, &id, file->access);
}

ElfFile *locate_embedded_symbols(const ElfFile *binary)
{
    Cursor packed = elf_file_contents(binary, elf_file_section(binary, ".gnu_debugdata"));
    lzma_stream stream = {.next_in = packed.at, .avail_in = cursor_remaining(&packed)};
    if (packed.failed || lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, 0) != LZMA_OK)
        return NULL;

    g_autofree uint8_t *bytes = NULL;
    lzma_ret status = LZMA_OK;
    for (size_t size = 1 << 16; status == LZMA_OK && size <= LARGEST_EMBEDDED_FILE; size *= 2) {
        bytes = g_realloc(bytes, size);
        stream.next_out = bytes + stream.total_out;
        stream.avail_out = size - stream.total_out;
        status = lzma_code(&stream, LZMA_FINISH);
    }
    size_t size = stream.total_out;
    lzma_end(&stream);
    return status == LZMA_STREAM_END ? elf_file_from_memory(bytes, size) : NULL;
}
