#include "object/split_units.h"

#include "object/die.h"
#include "object/dwarf_package.h"

struct SplitUnits {
    const ElfFile *skeletons;
    const Search *search;
    char *binary_folder;
    DwarfPackage *package;
    GPtrArray *files; /* Of DwarfPackage: the .dwo files found near the binary. */
};

typedef struct {
    Dwarf_Die *skeleton;
    Dwarf_Die split;
    uint64_t base;
} Lookup;

static DwarfPackage *open_package(const SplitUnits *units, const char *path)
{
    g_autofree char *found = search_find_file(units->search, path);
    DwarfPackage *package = found ? dwarf_package_open(found, units->skeletons) : NULL;
    if (package)
        search_note_placed(units->search, path, found);
    return package;
}

SplitUnits *split_units_new(const ElfFile *skeletons, const char *binary_path, const Search *search)
{
    SplitUnits *units = g_new0(SplitUnits, 1);
    units->skeletons = skeletons;
    units->search = search;
    units->binary_folder = g_path_get_dirname(binary_path);
    units->files = g_ptr_array_new_with_free_func((GDestroyNotify)dwarf_package_free);
    g_autofree char *package_path = g_strconcat(binary_path, ".dwp", NULL);
    units->package = open_package(units, package_path);
    return units;
}

void split_units_free(SplitUnits *units)
{
    g_clear_pointer(&units->package, dwarf_package_free);
    g_ptr_array_unref(units->files);
    g_free(units->binary_folder);
    g_free(units);
}

/* libdw would open whatever is there, even a FIFO. It checks the unit's id. */
static bool find_in_place(const SplitUnits *units, Lookup *lookup, const char *path)
{
    if (path[0] == '/' && g_file_test(path, G_FILE_TEST_IS_REGULAR))
        dwarf_cu_info(lookup->skeleton->cu, NULL, NULL, NULL, &lookup->split, NULL, NULL, NULL);
    if (lookup->split.addr)
        search_note_placed(units->search, path, path);
    return lookup->split.addr != NULL;
}

static bool find_in_package(DwarfPackage *package, Lookup *lookup)
{
    if (!package || !dwarf_package_unit(package, lookup->skeleton, &lookup->split))
        return false;
    dwarf_lowpc(lookup->skeleton, &lookup->base);
    return true;
}

static bool find_at(SplitUnits *units, Lookup *lookup, const char *path)
{
    DwarfPackage *file = path[0] == '/' ? open_package(units, path) : NULL;
    if (file)
        g_ptr_array_add(units->files, file);
    return find_in_package(file, lookup);
}

static bool find_file(SplitUnits *units, Lookup *lookup)
{
    const char *name = die_string(lookup->skeleton, DW_AT_dwo_name);
    name = name ? name : die_string(lookup->skeleton, DW_AT_GNU_dwo_name);
    if (!name)
        return false;
    const char *folder = die_string(lookup->skeleton, DW_AT_comp_dir);
    g_autofree char *written = g_build_filename(folder && name[0] != '/' ? folder : "", name, NULL);
    g_autofree char *relative = g_build_filename(units->binary_folder, name, NULL);
    g_autofree char *beside = g_build_filename(units->binary_folder, strrchr(relative, '/'), NULL);
    return find_in_place(units, lookup, written) || find_at(units, lookup, written) ||
           find_at(units, lookup, relative) || find_at(units, lookup, beside);
}

Dwarf_Die split_units_resolve(SplitUnits *units, Dwarf_Die *unit, uint64_t *base)
{
    Lookup lookup = {.skeleton = unit};
    bool found = find_in_package(units->package, &lookup) || find_file(units, &lookup);
    *base = lookup.base;
    return found ? lookup.split : *unit;
}
