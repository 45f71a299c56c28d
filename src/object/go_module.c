#include "object/go_module.h"

/* Positions, in words, in the runtime's `moduledata`. */
enum {
    MODULE_TEXT = 22,
    MODULE_FUNCTION_DATA_1_18 = 38,
    MODULE_FUNCTION_DATA_1_20 = 40,
};

static const uint32_t magics[] = {
    [GO_LAYOUT_1_16] = 0xfffffffa,
    [GO_LAYOUT_1_18] = 0xfffffff0,
    [GO_LAYOUT_1_20] = 0xfffffff1,
};

static Cursor bytes_at(const ElfFile *file, uint64_t link_address, size_t size)
{
    Cursor rest = elf_file_loaded(file, link_address, 0);
    return cursor_slice(&rest, size);
}

Cursor go_module_bytes(const GoModule *module, uint64_t link_address, size_t size)
{
    ElfFile *file = module->file;
    Cursor bytes = bytes_at(file, link_address, size);
    if (!bytes.failed &&
        !elf_file_load_part(file, file->path, (uint64_t)(bytes.at - file->image), size))
        cursor_fail(&bytes);
    return bytes;
}

/* Some linkers write a pointer's value only in its relocation. */
static void index_relocations(GoModule *module)
{
    const ElfFile *file = module->file;
    unsigned word = file->word_size;
    for (size_t i = 0; i < file->section_count; i++) {
        if (file->sections[i].header.sh_type != SHT_RELA)
            continue;
        Cursor entries = elf_file_contents(file, &file->sections[i]);
        while (cursor_remaining(&entries) >= (size_t)3 * word) {
            Cursor place = bytes_at(file, cursor_word(&entries, word), word);
            cursor_bytes(&entries, word);
            const uint8_t *addend = cursor_bytes(&entries, word);
            const uint8_t *pointer = place.at;
            if (cursor_word(&place, word) == 0 && !place.failed)
                g_hash_table_insert(module->relocated, (void *)pointer, (void *)addend);
        }
    }
}

uint64_t go_module_pointer(const GoModule *module, Cursor *cursor)
{
    unsigned word = module->file->word_size;
    const uint8_t *place = cursor->at;
    uint64_t value = cursor_word(cursor, word);
    const uint8_t *addend = value ? NULL : g_hash_table_lookup(module->relocated, place);
    if (!addend)
        return value;
    return word == 4 ? load_u32(addend, cursor->swap) : load_u64(addend, cursor->swap);
}

static bool read_header(GoModule *module, Cursor table)
{
    Cursor header = table;
    uint32_t magic = cursor_u32(&header);
    GoLayout layout = 0;
    while (layout < G_N_ELEMENTS(magics) && magics[layout] != magic)
        layout++;
    if (layout == G_N_ELEMENTS(magics) || cursor_u16(&header) != 0)
        return false;
    module->layout = layout;
    module->quantum = cursor_u8(&header);
    unsigned word = cursor_u8(&header);
    if (word != module->file->word_size || module->quantum == 0)
        return false;
    module->function_count = cursor_word(&header, word);
    cursor_bytes(&header, word); /* The number of files. */
    module->text = layout == GO_LAYOUT_1_16 ? 0 : go_module_pointer(module, &header);

    Cursor *parts[] = {&module->names, &module->units, &module->paths, &module->values,
                       &module->functions};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        *parts[i] = table;
        if (!cursor_bytes(parts[i], cursor_word(&header, word)))
            return false;
    }
    Cursor index = module->functions;
    return !header.failed && module->function_count > 0 &&
           cursor_array(&index, module->function_count, layout == GO_LAYOUT_1_16 ? 2 * word : 8);
}

static uint64_t module_field(const GoModule *module, Cursor fields, unsigned position)
{
    cursor_array(&fields, position, module->file->word_size);
    return go_module_pointer(module, &fields);
}

/* `moduledata` begins with the addresses of the table and of its names. */
static bool read_module_data(GoModule *module, uint64_t table_address, uint64_t names_address)
{
    const ElfFile *file = module->file;
    const ElfSection *section = elf_file_section(file, ".go.module");
    Cursor data = elf_file_contents(file, section ? section : elf_file_section(file, ".noptrdata"));
    while (!data.failed) {
        Cursor fields = data;
        if (go_module_pointer(module, &data) != table_address ||
            module_field(module, fields, 1) != names_address)
            continue;
        module->text = module_field(module, fields, MODULE_TEXT);
        module->function_data =
            module_field(module, fields,
                         module->layout == GO_LAYOUT_1_18 ? MODULE_FUNCTION_DATA_1_18
                                                          : MODULE_FUNCTION_DATA_1_20);
        return true;
    }
    return false;
}

/* A C linker merges a position-independent program's table into other data. */
static bool search_section(GoModule *module, const ElfSection *section)
{
    enum {
        MOST_CANDIDATES = 16
    };
    Cursor rest = elf_file_contents(module->file, section);
    const uint8_t *start = rest.at;
    for (int candidates = 0; !rest.failed && candidates < MOST_CANDIDATES; cursor_u32(&rest)) {
        if (!read_header(module, rest))
            continue;
        candidates++;
        uint64_t address = section->header.sh_addr + (uint64_t)(rest.at - start);
        if (module->layout == GO_LAYOUT_1_16 ||
            read_module_data(module, address, address + (uint64_t)(module->names.at - rest.at)) ||
            module->text)
            return true;
    }
    return false;
}

GoModule *go_module_new(ElfFile *file)
{
    static const char *const homes[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    if (!elf_file_section(file, ".noptrdata"))
        return NULL;
    g_autoptr(GoModule) module = g_new0(GoModule, 1);
    module->file = file;
    module->relocated = g_hash_table_new(NULL, NULL);
    index_relocations(module);
    for (size_t i = 0; i < G_N_ELEMENTS(homes); i++) {
        if (search_section(module, elf_file_section(file, homes[i])))
            return g_steal_pointer(&module);
    }
    return NULL;
}

void go_module_free(GoModule *module)
{
    g_hash_table_unref(module->relocated);
    g_free(module);
}
