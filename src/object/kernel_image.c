#include "object/kernel_image.h"

#include "object/compressed_elf.h"
#include "object/elf_symbols.h"

/* Each is a prefix and a suffix around the kernel's release. */
static const char *const usual_places[][2] = {
    {"/boot/vmlinux-", ""},
    {"/usr/lib/debug/boot/vmlinux-", ""},
    {"/usr/lib/debug/boot/vmlinux-", ".debug"},
    {"/usr/lib/debug/lib/modules/", "/vmlinux"},
    {"/lib/modules/", "/build/vmlinux"},
    {"/lib/modules/", "/vmlinux"},
};

static void add_rooted(const Search *search, GPtrArray *paths, const char *first,
                       const char *second, const char *third)
{
    g_autofree char *path = g_strconcat(first, second, third, NULL);
    g_ptr_array_add(paths, search_rooted(search, path));
}

static GPtrArray *list_candidates(const ObjectKey *key, const KernelPlace *place,
                                  const Search *search)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    if (key->kind == OBJECT_KERNEL) {
        for (size_t i = 0; place->release && i < G_N_ELEMENTS(usual_places); i++)
            add_rooted(search, paths, usual_places[i][0], place->release, usual_places[i][1]);
        add_rooted(search, paths, "/boot/vmlinux", "", "");
    } else if (key->path[0] == '/') {
        add_rooted(search, paths, "/usr/lib/debug", key->path, "");
        add_rooted(search, paths, key->path, "", "");
    }
    BuildIdText hex = build_id_text(&key->build_id);
    g_autofree char *name = g_strdup_printf("%.2s/%s", hex.text, hex.text + 2);
    add_rooted(search, paths, "/usr/lib/debug/.build-id/", name, ".debug");
    search_add_stored(search, &key->build_id, "debug", paths);
    search_add_stored(search, &key->build_id, "elf", paths);
    return paths;
}

static ElfFile *open_named(const ObjectKey *key, const char *path, Diagnostics *diagnostics)
{
    g_autoptr(ElfFile) file = elf_file_open(path, ELF_ACCESS_MAP);
    if (!file)
        diagnostics_add(diagnostics,
                        "%s is not a readable ELF file, so it is not used; give -k an "
                        "uncompressed vmlinux",
                        path);
    else if (key->build_id.size && !build_id_equal(&file->build_id, &key->build_id))
        diagnostics_add(diagnostics,
                        "%s is not the kernel that was recorded, so it is not used; "
                        "that one's build id is %s",
                        path, build_id_text(&key->build_id).text);
    else
        return g_steal_pointer(&file);
    return NULL;
}

static ElfFile *find_by_build_id(const ObjectKey *key, const KernelPlace *place,
                                 const Search *search)
{
    if (key->build_id.size == 0)
        return NULL;
    g_autoptr(GPtrArray) paths = list_candidates(key, place, search);
    for (guint i = 0; i < paths->len; i++) {
        g_autoptr(ElfFile) file = compressed_elf_open(paths->pdata[i]);
        if (file && build_id_equal(&file->build_id, &key->build_id) &&
            elf_file_section_of_type(file, SHT_SYMTAB))
            return g_steal_pointer(&file);
    }
    return NULL;
}

ElfFile *kernel_image_locate(const ObjectKey *key, const KernelPlace *place,
                             const ObjectStoreOptions *options, uint64_t *bias)
{
    const Search *search = &options->search;
    bool is_kernel = key->kind == OBJECT_KERNEL;
    g_autoptr(ElfFile) file = NULL;
    if (is_kernel && search->vmlinux)
        file = open_named(key, search->vmlinux, options->diagnostics);
    if (!file && !(is_kernel && search->kallsyms) && !options->live)
        file = find_by_build_id(key, place, search);
    *bias = 0;
    if (!file || !is_kernel || !place->anchor_name[0])
        return g_steal_pointer(&file);

    /* Address randomisation moved the kernel as far as it moved this symbol. */
    uint64_t linked;
    if (!place->anchor_address || !elf_symbols_value_of(file, place->anchor_name, &linked))
        return NULL;
    *bias = place->anchor_address - linked;
    return g_steal_pointer(&file);
}
