#include "object/plt.h"

#include "base/table.h"
#include "object/range_index.h"

static const char *const section_names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
enum {
    SECTION_COUNT = G_N_ELEMENTS(section_names)
};

/* A place where a stub may start. */
typedef struct {
    Cursor code;
    uint64_t address;
    uint64_t got;            /* What i386 code keeps in %ebx. */
    Cursor jump_relocations; /* Lazy stubs cite them by position. */
} Place;

/* Returns the slot's link address, or 0, and leaves `code` after what it has read. */
typedef uint64_t StubDecoder(Place *place);

typedef struct {
    uint16_t machine;
    uint8_t alignment;
    uint8_t largest_stub;
    uint32_t indirect_relocation;
    StubDecoder *decode;
} StubFormat;

TABLE_DEFINE(SlotTable, slot_table, uint64_t, const char *, hash_u64, TABLE_SAME)

struct Plt {
    const ElfFile *binary;
    const ElfSymbols *symbols;
    const StubFormat *format;
    const ElfSection *sections[SECTION_COUNT];
    bool decoded;
    SlotTable slots;
    RangeIndex stubs; /* Its values are positions in `slots`. */
};

static bool accept(Cursor *code, const char *bytes)
{
    size_t size = strlen(bytes);
    if (cursor_remaining(code) < size || memcmp(code->at, bytes, size) != 0)
        return false;
    return cursor_bytes(code, size) != NULL;
}

static uint64_t decode_x86_64(Place *place)
{
    Cursor *code = &place->code;
    const uint8_t *start = code->at;
    /* With branch tracking, the lazy half of a stub stands apart: endbr64; push $INDEX. */
    if (accept(code, "\xf3\x0f\x1e\xfa") && accept(code, "\x68")) {
        cursor_array(&place->jump_relocations, cursor_u32(code), sizeof(Elf64_Rela));
        return cursor_u64(&place->jump_relocations);
    }
    if (accept(code, "\x41\xbb")) /* mold's mov $INDEX, %r11d */
        cursor_u32(code);
    accept(code, "\xf2");          /* bnd */
    if (!accept(code, "\xff\x25")) /* jmp *SLOT(%rip) */
        return 0;
    int64_t distance = (int32_t)cursor_u32(code);
    return place->address + (uint64_t)(code->at - start + distance);
}

static uint64_t decode_i386(Place *place)
{
    Cursor *code = &place->code;
    if (accept(code, "\xf3\x0f\x1e\xfb") && accept(code, "\x68")) { /* endbr32; push $OFFSET */
        cursor_bytes(&place->jump_relocations, cursor_u32(code));
        return cursor_u32(&place->jump_relocations);
    }
    if (accept(code, "\xb9")) /* mold's mov $OFFSET, %ecx */
        cursor_u32(code);
    if (accept(code, "\xff\x25")) /* jmp *SLOT */
        return cursor_u32(code);
    if (accept(code, "\xff\xa3")) /* jmp *SLOT(%ebx) */
        return (uint32_t)(place->got + cursor_u32(code));
    return 0;
}

static uint64_t decode_arm64(Place *place)
{
    Cursor *code = &place->code;
    code->swap = HOST_IS_BIG_ENDIAN; /* Instructions are little-endian whatever the data is. */
    uint64_t address = place->address + (accept(code, "\x5f\x24\x03\xd5") ? 4 : 0); /* bti c */
    uint32_t page = cursor_u32(code);
    uint32_t load = cursor_u32(code);
    /* adrp x16, PAGE; ldr x17, [x16, OFFSET] */
    if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return 0;
    uint64_t pages = (page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3);
    uint64_t signed_pages = (pages ^ 0x100000) - 0x100000;
    return (((address >> 12) + signed_pages) << 12) + (uint64_t)(load >> 10 & 0xfff) * 8;
}

static uint64_t decode_s390x(Place *place)
{
    if (!accept(&place->code, "\xc0\x10")) /* larl %r1, SLOT */
        return 0;
    return place->address + (uint64_t)((int64_t)(int32_t)cursor_u32(&place->code) * 2);
}

static const StubFormat formats[] = {
    {EM_X86_64, 8, 16, R_X86_64_IRELATIVE, decode_x86_64},
    {EM_386, 8, 16, R_386_IRELATIVE, decode_i386},
    {EM_AARCH64, 4, 24, R_AARCH64_IRELATIVE, decode_arm64},
    {EM_S390, 16, 32, R_390_IRELATIVE, decode_s390x},
};

static void name_slots(Plt *plt, const ElfSection *relocations)
{
    const ElfFile *binary = plt->binary;
    uint32_t link = relocations->header.sh_link;
    const ElfSection *table = link < binary->section_count ? &binary->sections[link] : NULL;
    bool has_addends = relocations->header.sh_type == SHT_RELA;
    unsigned type_bits = binary->word_size == 4 ? 8 : 32;

    Cursor cursor = elf_file_contents(binary, relocations);
    while (cursor_remaining(&cursor)) {
        uint64_t slot = cursor_word(&cursor, binary->word_size);
        uint64_t info = cursor_word(&cursor, binary->word_size);
        uint64_t addend = has_addends ? cursor_word(&cursor, binary->word_size) : 0;
        const char *name = NULL;
        if (info == plt->format->indirect_relocation)
            name = elf_symbols_indirect_name(plt->symbols,
                                             has_addends ? addend : elf_file_word(binary, slot));
        else if (info >> type_bits)
            name = elf_symbols_entry_name(binary, table, info >> type_bits);
        if (name && slot && !cursor.failed)
            slot_table_insert(&plt->slots, slot, NULL)->value = name;
    }
}

static void decode_section(const Plt *plt, const ElfSection *section, Place place,
                           RangeIndex *stubs)
{
    const StubFormat *format = plt->format;
    Cursor contents = elf_file_contents(plt->binary, section);
    size_t size = cursor_remaining(&contents);
    size_t first_stub = stubs->count;
    for (size_t at = 0; at < size;) {
        place.code = cursor_make(contents.at + at, size - at, contents.swap);
        place.address = section->header.sh_addr + at;
        Place read = place;
        uint64_t slot = format->decode(&read);
        size_t length = slot ? (size_t)(read.code.at - place.code.at) : 1;
        if (slot && stubs->count > first_stub) {
            Range *previous = &stubs->ranges[stubs->count - 1];
            previous->end = MIN(previous->end, place.address);
        }
        const SlotTableSlot *named = slot_table_probe(&plt->slots, slot, TABLE_TAG(hash_u64(slot)));
        if (named->tag && !read.code.failed)
            range_index_add(stubs, place.address,
                            place.address + MIN(format->largest_stub, size - at),
                            (uint32_t)(named - plt->slots.slots));
        at += (length + format->alignment - 1) / format->alignment * format->alignment;
    }
}

static RangeIndex decode_stubs(const Plt *plt, const char *got_name)
{
    const ElfFile *binary = plt->binary;
    const ElfSection *got = elf_file_section(binary, got_name);
    const char *jumps = binary->header.e_machine == EM_386 ? ".rel.plt" : ".rela.plt";
    Place place = {
        .got = got ? got->header.sh_addr : 0,
        .jump_relocations = elf_file_contents(binary, elf_file_section(binary, jumps)),
    };
    RangeIndex stubs = {0};
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        if (plt->sections[i])
            decode_section(plt, plt->sections[i], place, &stubs);
    }
    return stubs;
}

static void decode(Plt *plt)
{
    plt->decoded = true;
    for (size_t i = 0; i < plt->binary->section_count; i++) {
        const ElfSection *section = &plt->binary->sections[i];
        if (section->header.sh_type == SHT_RELA || section->header.sh_type == SHT_REL)
            name_slots(plt, section);
    }
    if (!plt->slots.count)
        return;
    plt->stubs = decode_stubs(plt, ".got.plt");
    if (plt->format->machine == EM_386) {
        /* Linkers differ on where %ebx points. The right place explains the most stubs. */
        RangeIndex other = decode_stubs(plt, ".got");
        bool better = other.count > plt->stubs.count;
        range_index_clear(better ? &plt->stubs : &other);
        if (better)
            plt->stubs = other;
    }
    range_index_sort(&plt->stubs);
    range_index_link(&plt->stubs);
}

Plt *plt_new(const ElfFile *binary, const ElfSymbols *symbols)
{
    Plt *plt = g_new0(Plt, 1);
    plt->binary = binary;
    plt->symbols = symbols;
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (formats[i].machine == binary->header.e_machine)
            plt->format = &formats[i];
    }
    for (size_t i = 0; plt->format && i < SECTION_COUNT; i++)
        plt->sections[i] = elf_file_section(binary, section_names[i]);
    return plt;
}

void plt_free(Plt *plt)
{
    slot_table_clear(&plt->slots);
    range_index_clear(&plt->stubs);
    g_free(plt);
}

bool plt_find(Plt *plt, uint64_t link_address, ElfSymbol *stub)
{
    for (size_t i = 0; i < SECTION_COUNT && !plt->decoded; i++) {
        const ElfSection *section = plt->sections[i];
        if (section && link_address - section->header.sh_addr < section->header.sh_size)
            decode(plt);
    }
    const Range *range = range_index_find(&plt->stubs, link_address);
    if (!range)
        return false;
    const char *name = plt->slots.slots[range->value].value;
    *stub = (ElfSymbol){.start = range->start, .end = range->end, .name = name};
    return true;
}

const char *plt_slot_name(Plt *plt, uint64_t link_address)
{
    if (plt->format && !plt->decoded)
        decode(plt);
    const char **name = slot_table_find(&plt->slots, link_address);
    return name ? *name : NULL;
}
