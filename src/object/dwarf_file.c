#include "object/dwarf_file.h"

#include "object/locate.h"

#include <libdeflate.h>
#include <zstd.h>

enum {
    COMPRESSION_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack. */
    /* Deflate can do no better, and real DWARF comes nowhere near. */
    LARGEST_COMPRESSION_RATIO = 1032,
};

/* The first three are inflated late. */
static const char *const needed_sections[] = {
    ".debug_line",        ".debug_loc",     ".debug_loclists", ".debug_types", ".debug_info",
    ".debug_abbrev",      ".debug_aranges", ".debug_addr",     ".debug_str",   ".debug_line_str",
    ".debug_str_offsets", ".debug_ranges",  ".debug_rnglists",
};
enum {
    LINES,
    OLD_LOCATIONS,
    LOCATIONS,
    NEEDED_COUNT = G_N_ELEMENTS(needed_sections)
};

typedef struct {
    Cursor packed;
    uint32_t method;
    uint8_t *bytes; /* NULL if the section is not compressed. */
    size_t size;
    bool tried;
    bool inflated;
} Compressed;

struct DwarfFile {
    Dwarf *dwarf;
    Compressed sections[NEEDED_COUNT];
    ElfFile *shared_elf;
    DwarfFile *shared;
};

static bool inflate_section(Compressed *section)
{
    if (!section->bytes || section->tried)
        return !section->bytes || section->inflated;
    section->tried = true;
    const uint8_t *packed = section->packed.at;
    size_t size = cursor_remaining(&section->packed);
    if (section->method == COMPRESSION_ZSTD) {
        section->inflated =
            ZSTD_decompress(section->bytes, section->size, packed, size) == section->size;
    } else if (section->method == ELFCOMPRESS_ZLIB) {
        struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
        section->inflated =
            inflater && libdeflate_zlib_decompress(inflater, packed, size, section->bytes,
                                                   section->size, NULL) == LIBDEFLATE_SUCCESS;
        libdeflate_free_decompressor(inflater);
    }
    return section->inflated;
}

/* Points libelf at the memory that a compressed section will be inflated into. */
static bool redirect_section(const ElfFile *elf, const ElfSection *section, Compressed *compressed)
{
    Cursor packed = elf_file_contents(elf, section);
    compressed->method = cursor_u32(&packed);
    cursor_bytes(&packed, elf->word_size - 4);
    uint64_t size = cursor_word(&packed, elf->word_size);
    cursor_word(&packed, elf->word_size); /* The alignment. */
    Elf_Data *data = elf_getdata(section->handle, NULL);
    if (!data || packed.failed || size / LARGEST_COMPRESSION_RATIO > cursor_remaining(&packed))
        return false;
    /* The spare zero ends a last string that has no end of its own. */
    compressed->bytes = g_try_malloc0(size + 1);
    compressed->size = size;
    compressed->packed = packed;
    if (!compressed->bytes)
        return false;
    *data = (Elf_Data){compressed->bytes, ELF_T_BYTE, EV_CURRENT, size, 0, 1};
    GElf_Shdr header = section->header;
    header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    return gelf_update_shdr(section->handle, &header) != 0;
}

/* In either spelling: libdw itself inflates the old ".zdebug" sections. */
static bool is_needed(const char *name)
{
    const char *stem = name + strspn(name, ".z");
    for (size_t i = 0; i < NEEDED_COUNT; i++) {
        if (strcmp(stem, needed_sections[i] + 1) == 0)
            return true;
    }
    return false;
}

/* libdw passes over sections without contents. Hiding .gnu_debugaltlink too keeps it from opening
 * that file itself, which it would do without checking the build id. */
static void hide_unneeded_sections(const ElfFile *elf, bool hide)
{
    for (size_t i = 0; i < elf->section_count; i++) {
        const ElfSection *section = &elf->sections[i];
        GElf_Shdr header;
        if (strstr(section->name, "debug") && !is_needed(section->name) &&
            gelf_getshdr(section->handle, &header)) {
            header.sh_type = hide ? SHT_NOBITS : section->header.sh_type;
            gelf_update_shdr(section->handle, &header);
        }
    }
}

static DwarfFile *open_sections(ElfFile *elf)
{
    DwarfFile *file = g_new0(DwarfFile, 1);
    bool usable = elf_file_load_dwarf(elf);
    for (size_t i = 0; usable && i < NEEDED_COUNT; i++) {
        const ElfSection *section = elf_file_section(elf, needed_sections[i]);
        if (section && (section->header.sh_flags & SHF_COMPRESSED))
            usable = redirect_section(elf, section, &file->sections[i]) &&
                     (i <= LOCATIONS || inflate_section(&file->sections[i]));
    }
    if (usable) {
        hide_unneeded_sections(elf, true);
        file->dwarf = dwarf_begin_elf(elf->elf, DWARF_C_READ, NULL);
        hide_unneeded_sections(elf, false);
    }
    if (!file->dwarf)
        g_clear_pointer(&file, dwarf_file_free);
    return file;
}

bool dwarf_file_is_in(const ElfFile *elf)
{
    return elf_file_section(elf, ".debug_info") || elf_file_section(elf, ".zdebug_info");
}

DwarfFile *dwarf_file_open_alone(ElfFile *elf)
{
    return dwarf_file_is_in(elf) ? open_sections(elf) : NULL;
}

void dwarf_file_add_shared(DwarfFile *file, ElfFile *elf, const char *binary_path,
                           const Search *search)
{
    file->shared_elf = locate_shared_dwarf(elf, binary_path, search);
    file->shared = file->shared_elf ? open_sections(file->shared_elf) : NULL;
    if (file->shared)
        dwarf_setalt(file->dwarf, file->shared->dwarf);
}

DwarfFile *dwarf_file_open(ElfFile *elf, const char *binary_path, const Search *search)
{
    DwarfFile *file = dwarf_file_open_alone(elf);
    if (file)
        dwarf_file_add_shared(file, elf, binary_path, search);
    return file;
}

void dwarf_file_free(DwarfFile *file)
{
    dwarf_end(file->dwarf);
    for (size_t i = 0; i < NEEDED_COUNT; i++)
        g_free(file->sections[i].bytes);
    g_clear_pointer(&file->shared, dwarf_file_free);
    g_clear_pointer(&file->shared_elf, elf_file_free);
    g_free(file);
}

Dwarf *dwarf_file_dwarf(const DwarfFile *file)
{
    return file->dwarf;
}

bool dwarf_file_load_lines(DwarfFile *file)
{
    if (file->shared)
        inflate_section(&file->shared->sections[LINES]);
    return inflate_section(&file->sections[LINES]);
}

bool dwarf_file_load_locations(DwarfFile *file)
{
    return inflate_section(&file->sections[OLD_LOCATIONS]) &&
           inflate_section(&file->sections[LOCATIONS]);
}
