#include "object/elf_symbols.h"

#include "base/table.h"
#include "object/range_index.h"
#include "object/symbol_rank.h"

/* An entry that names code. */
typedef struct {
    const char *name;
    uint64_t section_end;
    uint8_t type;
    uint8_t binding;
    bool sized;
} Candidate;

TABLE_DEFINE(IndirectTable, indirect_table, uint64_t, Candidate, hash_u64, TABLE_SAME)

struct ElfSymbols {
    Candidate *candidates;
    RangeIndex index; /* Its values number the candidates. */
    IndirectTable indirect;
};

typedef struct {
    const ElfFile *file;
    Cursor entries;
    Cursor names; /* Empty, or ends in a terminator. */
    size_t entry_size;
    size_t count;
} SymbolTable;

static SymbolTable table_open(const ElfFile *file, const ElfSection *section)
{
    SymbolTable table = {.file = file};
    if (!section || section->header.sh_link >= file->section_count)
        return table;
    Cursor names = elf_file_contents(file, &file->sections[section->header.sh_link]);
    if (!cursor_remaining(&names) || names.end[-1] != 0)
        return table;
    table.names = names;
    table.entries = elf_file_contents(file, section);
    table.entry_size = file->word_size == 4 ? sizeof(Elf32_Sym) : sizeof(Elf64_Sym);
    table.count = cursor_remaining(&table.entries) / table.entry_size;
    return table;
}

/* Returns the entry's name, or NULL if it has none. */
static const char *table_read(const SymbolTable *table, size_t index, GElf_Sym *entry)
{
    Cursor cursor = table->entries;
    cursor_array(&cursor, index, table->entry_size);
    bool narrow = table->file->word_size == 4;
    entry->st_name = cursor_u32(&cursor);
    if (narrow) {
        entry->st_value = cursor_u32(&cursor);
        entry->st_size = cursor_u32(&cursor);
    }
    entry->st_info = cursor_u8(&cursor);
    entry->st_other = cursor_u8(&cursor);
    entry->st_shndx = cursor_u16(&cursor);
    if (!narrow) {
        entry->st_value = cursor_u64(&cursor);
        entry->st_size = cursor_u64(&cursor);
    }
    bool named = entry->st_name && entry->st_name < cursor_remaining(&table->names);
    return named ? (const char *)table->names.at + entry->st_name : NULL;
}

const char *elf_symbols_entry_name(const ElfFile *file, const ElfSection *table, uint64_t index)
{
    SymbolTable opened = table_open(file, table);
    GElf_Sym entry;
    return index < opened.count ? table_read(&opened, index, &entry) : NULL;
}

bool elf_symbols_value_of(const ElfFile *file, const char *name, uint64_t *value)
{
    SymbolTable table = table_open(file, elf_file_section_of_type(file, SHT_SYMTAB));
    for (size_t i = 0; i < table.count; i++) {
        GElf_Sym entry;
        if (g_strcmp0(table_read(&table, i, &entry), name) == 0) {
            *value = entry.st_value;
            return true;
        }
    }
    return false;
}

static SymbolBinding binding_of(const Candidate *candidate)
{
    if (candidate->binding == STB_WEAK)
        return BINDING_WEAK;
    return candidate->binding == STB_LOCAL ? BINDING_LOCAL : BINDING_GLOBAL;
}

static bool is_better_name(const Candidate *a, const Candidate *b)
{
    /* Such as the linker's __start_SECTION, which is global and no function's name. */
    bool a_is_label = a->type == STT_NOTYPE && !a->sized;
    bool b_is_label = b->type == STT_NOTYPE && !b->sized;
    if (a_is_label != b_is_label)
        return b_is_label;
    return symbol_outranks(a->name, binding_of(a), b->name, binding_of(b));
}

/* A module's sections have no addresses until it is loaded. Only the first, which the kernel puts
 * at its start, can be placed. */
static bool is_placed(const ElfFile *file, const ElfSection *section)
{
    if (file->header.e_type != ET_REL)
        return true;
    for (const ElfSection *earlier = file->sections; earlier < section; earlier++) {
        if ((earlier->header.sh_flags & SHF_EXECINSTR) && !g_str_has_prefix(earlier->name, ".init"))
            return false;
    }
    return g_str_equal(section->name, ".text");
}

/* Moves the entry's value to its first instruction, and gives that section or NULL. */
static const ElfSection *find_code(const ElfFile *binary, const ElfFile *file, GElf_Sym *entry)
{
    if (entry->st_shndx == SHN_XINDEX)
        return elf_file_section_at(file, entry->st_value, SHF_EXECINSTR);
    if (entry->st_shndx >= MIN(file->section_count, SHN_LORESERVE))
        return NULL;
    const ElfSection *section = &file->sections[entry->st_shndx];
    if (file->header.e_machine == EM_PPC64 && strcmp(section->name, ".opd") == 0) {
        /* A function descriptor. Only the binary has its contents. */
        entry->st_value = elf_file_word(binary, entry->st_value);
        return elf_file_section_at(binary, entry->st_value, SHF_EXECINSTR);
    }
    if (file->header.e_machine == EM_ARM && GELF_ST_TYPE(entry->st_info) == STT_FUNC)
        entry->st_value &= ~UINT64_C(1); /* The mark of Thumb code. */
    bool inside = entry->st_value - section->header.sh_addr < section->header.sh_size;
    return inside && (section->header.sh_flags & SHF_EXECINSTR) && is_placed(file, section)
               ? section
               : NULL;
}

static bool may_name_code(const GElf_Sym *entry, const char *name)
{
    switch (GELF_ST_TYPE(entry->st_info)) {
    case STT_FUNC:
    case STT_GNU_IFUNC:
    case STT_OBJECT:
        return true;
    case STT_NOTYPE:
        /* Not the assembler's own labels, Arm's mapping symbols or annobin's marks. */
        return name[0] != '$' && name[0] != '.';
    default:
        return false;
    }
}

static void add_table(ElfSymbols *symbols, const ElfFile *binary, const SymbolTable *table)
{
    symbols->candidates =
        g_renew(Candidate, symbols->candidates, symbols->index.count + table->count);
    for (size_t i = 0; i < table->count; i++) {
        GElf_Sym entry;
        const char *name = table_read(table, i, &entry);
        const ElfSection *section =
            name && may_name_code(&entry, name) ? find_code(binary, table->file, &entry) : NULL;
        if (!section)
            continue;
        Candidate candidate = {
            .name = name,
            .section_end = section->header.sh_addr + section->header.sh_size,
            .type = GELF_ST_TYPE(entry.st_info),
            .binding = GELF_ST_BIND(entry.st_info),
            .sized = entry.st_size != 0,
        };
        uint32_t number = (uint32_t)symbols->index.count;
        symbols->candidates[number] = candidate;
        uint64_t size = MIN(entry.st_size, candidate.section_end - entry.st_value);
        range_index_add(&symbols->index, entry.st_value, entry.st_value + size, number);
        if (candidate.type == STT_GNU_IFUNC) {
            bool added;
            IndirectTableSlot *slot =
                indirect_table_insert(&symbols->indirect, entry.st_value, &added);
            if (added || is_better_name(&candidate, &slot->value))
                slot->value = candidate;
        }
    }
}

/* Leaves one range for each function. A name without a size is an alias of one that has a size and
 * starts with it, and a local label inside a function is no function. */
static void merge_aliases(ElfSymbols *symbols)
{
    Range *ranges = symbols->index.ranges;
    size_t kept = 0;
    uint64_t covered_to = 0;
    for (size_t i = 0; i < symbols->index.count; i++) {
        const Candidate *candidate = &symbols->candidates[ranges[i].value];
        Range *last = kept ? &ranges[kept - 1] : NULL;
        if (last && last->start == ranges[i].start &&
            (last->end == ranges[i].end || !candidate->sized)) {
            if (is_better_name(candidate, &symbols->candidates[last->value]))
                last->value = ranges[i].value;
            symbols->candidates[last->value].sized = last->end != last->start;
        } else if (candidate->sized || candidate->type != STT_NOTYPE ||
                   candidate->binding != STB_LOCAL || ranges[i].start >= covered_to) {
            covered_to = MAX(covered_to, ranges[i].end);
            ranges[kept++] = ranges[i];
        }
    }
    symbols->index.count = kept;
}

/* Each reaches to the next symbol, but not out of its section or of a function around it. */
static void extend_unsized(ElfSymbols *symbols)
{
    uint64_t covered_to = 0;
    for (size_t i = 0; i < symbols->index.count; i++) {
        Range *range = &symbols->index.ranges[i];
        covered_to = MAX(covered_to, range->end);
        if (range->end != range->start)
            continue;
        range->end =
            covered_to > range->start ? covered_to : symbols->candidates[range->value].section_end;
        if (i + 1 < symbols->index.count)
            range->end = MIN(range->end, range[1].start);
    }
}

ElfSymbols *elf_symbols_new(const ElfFile *const *files, size_t count)
{
    ElfSymbols *symbols = g_new0(ElfSymbols, 1);
    for (size_t i = 0; i < count; i++) {
        if (!files[i])
            continue;
        SymbolTable full = table_open(files[i], elf_file_section_of_type(files[i], SHT_SYMTAB));
        SymbolTable dynamic = table_open(files[i], elf_file_section_of_type(files[i], SHT_DYNSYM));
        add_table(symbols, files[0], &full);
        add_table(symbols, files[0], &dynamic);
    }
    range_index_sort(&symbols->index);
    merge_aliases(symbols);
    extend_unsized(symbols);
    range_index_link(&symbols->index);
    return symbols;
}

void elf_symbols_free(ElfSymbols *symbols)
{
    indirect_table_clear(&symbols->indirect);
    range_index_clear(&symbols->index);
    g_free(symbols->candidates);
    g_free(symbols);
}

bool elf_symbols_find(const ElfSymbols *symbols, uint64_t link_address, ElfSymbol *symbol)
{
    const Range *range = range_index_find(&symbols->index, link_address);
    if (!range)
        return false;
    const Candidate *candidate = &symbols->candidates[range->value];
    *symbol = (ElfSymbol){
        .start = range->start,
        .end = range->end,
        .name = candidate->name,
        .doubtful = !candidate->sized,
    };
    return true;
}

const char *elf_symbols_indirect_name(const ElfSymbols *symbols, uint64_t link_address)
{
    const Candidate *candidate = indirect_table_find(&symbols->indirect, link_address);
    if (candidate)
        return candidate->name;
    /* Some linkers turn the symbol into a plain function. */
    ElfSymbol symbol;
    bool found = elf_symbols_find(symbols, link_address, &symbol) && symbol.start == link_address;
    return found ? symbol.name : NULL;
}
