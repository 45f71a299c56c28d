#include "object/dwarf_package.h"

#include "object/die.h"

typedef enum {
    PART_INFO,
    PART_ABBREV,
    PART_STR_OFFSETS,
    PART_RNGLISTS,
    PART_LOC,
    PART_LOCLISTS,
    PART_STR,
    PART_ADDR,
    PART_RANGES,
    PART_COUNT,
} Part;

static const struct {
    const char *name;
    uint32_t column; /* Its id in the package's index, or 0 if units share all of it. */
} parts[PART_COUNT] = {
    [PART_INFO] = {".debug_info", 1},
    [PART_ABBREV] = {".debug_abbrev", 3},
    [PART_STR_OFFSETS] = {".debug_str_offsets", 6},
    [PART_RNGLISTS] = {".debug_rnglists", 8},
    [PART_LOC] = {".debug_loc", 5},
    [PART_LOCLISTS] = {".debug_loclists", 5},
    [PART_STR] = {".debug_str"},
    [PART_ADDR] = {".debug_addr"},
    [PART_RANGES] = {".debug_ranges"},
};

/* An ELF image that is all headers. The section of names comes after the parts. */
typedef struct {
    Elf64_Ehdr header;
    Elf64_Shdr sections[1 + PART_COUNT + 1];
    char names[1 + PART_COUNT][24];
} Headers;

typedef struct {
    Headers image;
    Elf *elf;
    Dwarf *dwarf;
} UnitFile;

struct DwarfPackage {
    ElfFile *file;
    Cursor sections[PART_COUNT];
    bool is_lone_unit; /* It has no index. */
    uint32_t column_count;
    uint32_t unit_count;
    uint32_t slot_count;
    const uint8_t *ids;     /* A hash table, */
    const uint8_t *rows;    /* and each slot's row, from 1. */
    const uint8_t *offsets; /* Row 0 holds the columns' ids. */
    const uint8_t *sizes;
    GPtrArray *unit_files;
};

static void unit_file_free(void *data)
{
    UnitFile *file = data;
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    g_free(file);
}

void dwarf_package_free(DwarfPackage *package)
{
    g_ptr_array_unref(package->unit_files);
    elf_file_free(package->file);
    g_free(package);
}

static bool read_index(DwarfPackage *package)
{
    const ElfFile *file = package->file;
    Cursor index = elf_file_contents(file, elf_file_section(file, ".debug_cu_index"));
    cursor_u32(&index); /* Versions 2 and 5 are laid out alike. */
    package->column_count = cursor_u32(&index);
    package->unit_count = cursor_u32(&index);
    package->slot_count = cursor_u32(&index);
    uint64_t cells = (uint64_t)package->unit_count * package->column_count;
    package->ids = cursor_array(&index, package->slot_count, 8);
    package->rows = cursor_array(&index, package->slot_count, 4);
    package->offsets = cursor_array(&index, cells + package->column_count, 4);
    package->sizes = cursor_array(&index, cells, 4);
    return !index.failed;
}

static Cursor section_data(const ElfFile *file, const char *name)
{
    return elf_file_inflated(file, elf_file_section(file, name));
}

DwarfPackage *dwarf_package_open(const char *path, const ElfFile *skeletons)
{
    ElfFile *file = elf_file_open(path, skeletons->access);
    if (!file)
        return NULL;
    DwarfPackage *package = g_new0(DwarfPackage, 1);
    package->file = file;
    package->unit_files = g_ptr_array_new_with_free_func(unit_file_free);
    package->is_lone_unit = !elf_file_section(file, ".debug_cu_index");
    if (!elf_file_load_dwarf(file) || !(package->is_lone_unit || read_index(package))) {
        dwarf_package_free(package);
        return NULL;
    }
    for (Part part = 0; part < PART_COUNT; part++) {
        g_autofree char *split_name = g_strconcat(parts[part].name, ".dwo", NULL);
        package->sections[part] = part >= PART_ADDR ? section_data(skeletons, parts[part].name)
                                                    : section_data(file, split_name);
    }
    return package;
}

static uint32_t word_at(const DwarfPackage *package, const uint8_t *table, size_t index)
{
    return load_u32(table + index * 4, package->file->swap);
}

/* 0 if the package does not hold the unit. */
static uint32_t find_row(const DwarfPackage *package, uint64_t id)
{
    uint64_t step = id >> 32 | 1;
    for (uint32_t i = 0; i < package->slot_count; i++) {
        size_t slot = (id + i * step) & (package->slot_count - 1);
        uint32_t row = word_at(package, package->rows, slot);
        if (!row || load_u64(package->ids + slot * 8, package->file->swap) == id)
            return row <= package->unit_count ? row : 0;
    }
    return 0;
}

static Cursor share_of(const DwarfPackage *package, Dwarf_Die *skeleton, uint32_t row, Part part)
{
    Cursor section = package->sections[part];
    if (part == PART_ADDR)
        cursor_bytes(&section, die_number(skeleton, DW_AT_addr_base, 0) |
                                   die_number(skeleton, DW_AT_GNU_addr_base, 0));
    if (part == PART_RANGES)
        cursor_bytes(&section, die_number(skeleton, DW_AT_GNU_ranges_base, 0));
    if (!parts[part].column || package->is_lone_unit)
        return section;
    for (size_t column = 0; column < package->column_count; column++) {
        if (word_at(package, package->offsets, column) != parts[part].column)
            continue;
        size_t cell = (size_t)row * package->column_count + column;
        cursor_bytes(&section, word_at(package, package->offsets, cell));
        return cursor_slice(&section,
                            word_at(package, package->sizes, cell - package->column_count));
    }
    return (Cursor){0};
}

static void headers_init(Headers *image, uint8_t byte_order)
{
    image->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, byte_order, EV_CURRENT},
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(Headers, sections),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = G_N_ELEMENTS(image->sections),
        .e_shstrndx = 1 + PART_COUNT,
    };
    image->sections[1 + PART_COUNT] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                                   .sh_offset = offsetof(Headers, names),
                                                   .sh_size = sizeof image->names};
    for (Part part = 0; part < PART_COUNT; part++) {
        g_strlcpy(image->names[1 + part], parts[part].name, sizeof image->names[0]);
        image->sections[1 + part] = (Elf64_Shdr){
            .sh_name = (1 + part) * sizeof image->names[0], .sh_type = SHT_PROGBITS, .sh_size = 1};
    }
    Elf_Data header = {&image->header, ELF_T_EHDR, EV_CURRENT, sizeof image->header};
    Elf_Data sections = {image->sections, ELF_T_SHDR, EV_CURRENT, sizeof image->sections};
    elf64_xlatetof(&header, &header, byte_order);
    elf64_xlatetof(&sections, &sections, byte_order);
}

static bool find_unit(Dwarf *dwarf, uint64_t id, Dwarf_Die *found)
{
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL);) {
        uint64_t own_id = 0;
        dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &own_id, NULL, NULL);
        if (die.addr && (own_id == id || die_number(&die, DW_AT_GNU_dwo_id, 0) == id)) {
            *found = die;
            return true;
        }
    }
    return false;
}

bool dwarf_package_unit(DwarfPackage *package, Dwarf_Die *skeleton, Dwarf_Die *unit)
{
    uint64_t id = 0;
    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    uint32_t row = id ? find_row(package, id) : 0;
    if (!id || (!row && !package->is_lone_unit))
        return false;

    UnitFile *file = g_new0(UnitFile, 1);
    g_ptr_array_add(package->unit_files, file);
    headers_init(&file->image, package->file->header.e_ident[EI_DATA]);
    file->elf = elf_memory((char *)&file->image, sizeof file->image);
    for (Part part = 0; part < PART_COUNT; part++) {
        Elf_Data *data = elf_getdata(elf_getscn(file->elf, 1 + part), NULL);
        if (!data)
            return false;
        Cursor share = share_of(package, skeleton, row, part);
        data->d_buf = (void *)share.at;
        data->d_size = cursor_remaining(&share);
    }
    file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    return file->dwarf && find_unit(file->dwarf, id, unit);
}
