#include "object/relocatable.h"

/* The relocations that DWARF needs: a plain address of 4 bytes, and of 8. */
static const struct {
    uint16_t machine;
    uint32_t narrow;
    uint32_t wide;
} absolute_types[] = {
    {EM_X86_64, R_X86_64_32, R_X86_64_64},          {EM_386, R_386_32, UINT32_MAX},
    {EM_AARCH64, R_AARCH64_ABS32, R_AARCH64_ABS64}, {EM_S390, R_390_32, R_390_64},
    {EM_PPC64, R_PPC64_ADDR32, R_PPC64_ADDR64},
};

typedef struct {
    uint64_t offset; /* In the section that it applies to. */
    uint32_t type;
    uint64_t addend;
    GElf_Sym symbol;
    const char *name;
} Entry;

static const ElfSection *section_at(const ElfFile *file, size_t index)
{
    return index > 0 && index < MIN(file->section_count, SHN_LORESERVE) ? &file->sections[index]
                                                                        : NULL;
}

/* The section that `table` relocates; NULL if it is no table of relocations. */
static const ElfSection *relocated_by(const ElfFile *file, const ElfSection *table)
{
    bool is_table = table->header.sh_type == SHT_RELA || table->header.sh_type == SHT_REL;
    return is_table ? section_at(file, table->header.sh_info) : NULL;
}

static Cursor contents_at(const ElfFile *file, const ElfSection *section, uint64_t offset)
{
    Cursor contents = elf_file_contents(file, section);
    cursor_bytes(&contents, offset);
    return contents;
}

static bool next_entry(const ElfFile *file, const ElfSection *table, Cursor *entries, Entry *entry)
{
    unsigned type_bits = file->word_size == 4 ? 8 : 32;
    *entry = (Entry){.offset = cursor_word(entries, file->word_size)};
    uint64_t info = cursor_word(entries, file->word_size);
    entry->type = (uint32_t)(info & ((UINT64_C(1) << type_bits) - 1));
    Cursor place = contents_at(file, relocated_by(file, table), entry->offset);
    entry->addend = table->header.sh_type == SHT_RELA ? cursor_word(entries, file->word_size)
                                                      : (uint64_t)(int32_t)cursor_u32(&place);
    const ElfSection *symbols = section_at(file, table->header.sh_link);
    if (!symbols ||
        !gelf_getsym(elf_getdata(symbols->handle, NULL), (int)(info >> type_bits), &entry->symbol))
        return false;
    const ElfSection *home = section_at(file, entry->symbol.st_shndx);
    const char *name = elf_strptr(file->elf, symbols->header.sh_link, entry->symbol.st_name);
    entry->name = name && *name ? name : (home ? home->name : "");
    return !entries->failed;
}

/* A file's image is private, so its bytes may be written. */
static void store(ElfFile *file, Cursor place, size_t size, uint64_t value)
{
    if (cursor_remaining(&place) < size)
        return;
    uint8_t *bytes = (uint8_t *)place.at;
    bool big_endian = file->header.e_ident[EI_DATA] == ELFDATA2MSB;
    for (size_t i = 0; i < size; i++)
        bytes[big_endian ? size - 1 - i : i] = (uint8_t)(value >> 8 * i);
}

/* libelf may work on a copy of the table, and others read the image, so both are changed. */
static void place_symbols(ElfFile *file, const ElfSection *table)
{
    Elf_Data *data = elf_getdata(table->handle, NULL);
    size_t entry_size = file->word_size == 4 ? sizeof(Elf32_Sym) : sizeof(Elf64_Sym);
    size_t value_at =
        file->word_size == 4 ? offsetof(Elf32_Sym, st_value) : offsetof(Elf64_Sym, st_value);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        const ElfSection *home = section_at(file, symbol.st_shndx);
        symbol.st_value += home ? home->header.sh_addr : 0;
        gelf_update_sym(data, i, &symbol);
        store(file, contents_at(file, table, (size_t)i * entry_size + value_at), file->word_size,
              symbol.st_value);
    }
}

static size_t absolute_size(const ElfFile *file, uint32_t type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(absolute_types); i++) {
        if (absolute_types[i].machine == file->header.e_machine)
            return type == absolute_types[i].wide ? 8 : 4 * (type == absolute_types[i].narrow);
    }
    return 0;
}

/* The bytes that libdw will read. A compressed section is inflated, into libelf's memory. */
static Cursor inflated_contents(ElfFile *file, ElfSection *section)
{
    if (!(section->header.sh_flags & SHF_COMPRESSED))
        return elf_file_contents(file, section);
    Elf_Data *data =
        elf_compress(section->handle, 0, 0) == 1 ? elf_getdata(section->handle, NULL) : NULL;
    if (!data)
        return (Cursor){.failed = true};
    section->header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    return cursor_make(data->d_buf, data->d_size, file->swap);
}

static void relocate_data(ElfFile *file, const ElfSection *table)
{
    const ElfSection *section = relocated_by(file, table);
    if (!section || (section->header.sh_flags & SHF_EXECINSTR))
        return;
    Cursor contents = inflated_contents(file, &file->sections[section - file->sections]);
    Cursor entries = elf_file_contents(file, table);
    for (Entry entry; next_entry(file, table, &entries, &entry);) {
        Cursor place = contents;
        cursor_bytes(&place, entry.offset);
        store(file, place, absolute_size(file, entry.type), entry.symbol.st_value + entry.addend);
    }
}

static uint64_t address_in(const ElfFile *model, size_t index, const char *name)
{
    /* Names may repeat, so the section of the same number is tried first. */
    if (index < model->section_count && g_str_equal(model->sections[index].name, name))
        return model->sections[index].header.sh_offset;
    for (size_t i = 0; i < model->section_count; i++) {
        if (g_str_equal(model->sections[i].name, name))
            return model->sections[i].header.sh_offset;
    }
    return 0;
}

void relocatable_lay_out(ElfFile *file)
{
    relocatable_lay_out_like(file, file);
}

void relocatable_lay_out_like(ElfFile *file, const ElfFile *model)
{
    const ElfSection *symbols = elf_file_section_of_type(file, SHT_SYMTAB);
    if (file->header.e_type != ET_REL || !symbols)
        return;
    for (size_t i = 0; i < file->section_count; i++) {
        GElf_Shdr *header = &file->sections[i].header;
        header->sh_addr =
            header->sh_flags & SHF_ALLOC ? address_in(model, i, file->sections[i].name) : 0;
    }
    place_symbols(file, symbols);
    for (size_t i = 0; i < file->section_count; i++)
        relocate_data(file, &file->sections[i]);
    file->header.e_type = ET_NONE;
    file->segments = g_renew(GElf_Phdr, file->segments, 1);
    file->segments[0] = (GElf_Phdr){.p_type = PT_LOAD, .p_filesz = file->size};
    file->segment_count = 1;
}

static int compare_places(const void *left, const void *right)
{
    const Relocation *a = left;
    const Relocation *b = right;
    return (a->place > b->place) - (a->place < b->place);
}

static void add_relocations(const ElfFile *file, const ElfSection *table, const Code *code,
                            GArray *relocations)
{
    uint16_t machine = file->header.e_machine;
    Cursor entries = elf_file_contents(file, table);
    for (Entry entry; next_entry(file, table, &entries, &entry);) {
        const ElfSection *home = section_at(file, entry.symbol.st_shndx);
        Relocation relocation = {
            .place = code->section->header.sh_addr + entry.offset,
            .name = entry.name,
            .is_defined = home && (home->header.sh_addr || home == code->section),
            .is_from_end = machine == EM_X86_64 || machine == EM_386,
            /* An s390 branch counts from its start, two bytes before the place. */
            .value = entry.symbol.st_value + entry.addend - (machine == EM_S390 ? 2 : 0),
        };
        if (relocation.place - code->address < code->size)
            g_array_append_val(relocations, relocation);
    }
}

GArray *relocations_within(const ElfFile *file, const Code *code)
{
    GArray *relocations = g_array_new(FALSE, FALSE, sizeof(Relocation));
    if (!file || !code->section ||
        (file->header.e_type != ET_REL && file->header.e_type != ET_NONE))
        return relocations;
    for (size_t i = 0; i < file->section_count; i++) {
        if (relocated_by(file, &file->sections[i]) == code->section)
            add_relocations(file, &file->sections[i], code, relocations);
    }
    g_array_sort(relocations, compare_places);
    return relocations;
}
