#include "probe/symbols.h"

#include "object/go_table.h"
#include "object/kallsyms.h"
#include "object/symbol_rank.h"

enum {
    MADE_UP_SPACING = 1 << 20
};

static bool is_of_kind(const ElfFile *file, const GElf_Sym *entry, const char *name,
                       SymbolsKind kind)
{
    if (!name || !*name || entry->st_shndx == SHN_UNDEF ||
        entry->st_shndx >= MIN(file->section_count, SHN_LORESERVE))
        return false;
    unsigned type = GELF_ST_TYPE(entry->st_info);
    if (kind == SYMBOLS_DATA)
        return type == STT_OBJECT;
    /* Assembly often leaves out the type. */
    bool is_routine = type == STT_NOTYPE && entry->st_size;
    return (file->sections[entry->st_shndx].header.sh_flags & SHF_EXECINSTR) &&
           (type == STT_FUNC || type == STT_GNU_IFUNC || is_routine);
}

static void add_table(GArray *symbols, const ElfFile *file, const ElfSection *table,
                      SymbolsKind kind, GStringChunk *names)
{
    Elf_Data *data = table ? elf_getdata(table->handle, NULL) : NULL;
    GElf_Sym entry;
    for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
        const char *name = elf_strptr(file->elf, table->header.sh_link, entry.st_name);
        if (!is_of_kind(file, &entry, name, kind))
            continue;
        const char *version = strchr(name, '@');
        BinarySymbol symbol = {
            .name = version ? g_string_chunk_insert_len(names, name, version - name) : name,
            .address = entry.st_value,
            .size = entry.st_size,
            .is_indirect = GELF_ST_TYPE(entry.st_info) == STT_GNU_IFUNC,
        };
        if (file->header.e_machine == EM_ARM && kind == SYMBOLS_CODE)
            symbol.address &= ~UINT64_C(1); /* The mark of Thumb code. */
        g_array_append_val(symbols, symbol);
    }
}

void symbols_add_elf(GArray *symbols, const ElfFile *file, SymbolsKind kind, GStringChunk *names)
{
    add_table(symbols, file, elf_file_section_of_type(file, SHT_SYMTAB), kind, names);
    add_table(symbols, file, elf_file_section_of_type(file, SHT_DYNSYM), kind, names);
}

void symbols_add_go(GArray *symbols, ElfFile *file, GStringChunk *names)
{
    const ElfSection *text = elf_file_section(file, ".text");
    GoTable *table = text && text->header.sh_size <= file->size ? go_table_new(file) : NULL;
    if (!table)
        return;
    uint64_t start = text->header.sh_addr;
    for (uint64_t address = start; address - start < text->header.sh_size; address++) {
        ElfSymbol found;
        if (!go_table_find_symbol(table, address, &found))
            continue;
        BinarySymbol symbol = {g_string_chunk_insert(names, found.name), found.start,
                               found.end - found.start};
        g_array_append_val(symbols, symbol);
        address = MAX(address, found.end - 1);
    }
    go_table_free(table);
}

/* Every module has these as aliases. */
static bool is_module_hook(const char *name)
{
    return g_str_equal(name, "init_module") || g_str_equal(name, "cleanup_module");
}

static int compare_symbols(const void *left, const void *right)
{
    const BinarySymbol *a = left;
    const BinarySymbol *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    if (a->size != b->size)
        return a->size > b->size ? -1 : 1;
    if (g_str_equal(a->name, b->name))
        return 0;
    if (is_module_hook(a->name) != is_module_hook(b->name))
        return is_module_hook(a->name) ? 1 : -1;
    return symbol_outranks(a->name, BINDING_GLOBAL, b->name, BINDING_GLOBAL) ? -1 : 1;
}

void symbols_sort(GArray *symbols)
{
    g_array_sort(symbols, compare_symbols);
    BinarySymbol *all = (BinarySymbol *)symbols->data;
    guint kept = 0;
    for (guint i = 0; i < symbols->len; i++) {
        if (!kept || compare_symbols(&all[kept - 1], &all[i]) != 0)
            all[kept++] = all[i];
    }
    g_array_set_size(symbols, kept);
}

const BinarySymbol *symbols_find(const GArray *symbols, uint64_t address)
{
    const BinarySymbol *all = (const BinarySymbol *)symbols->data;
    guint after = 0;
    for (guint end = symbols->len; after < end;) {
        guint middle = after + (end - after) / 2;
        if (all[middle].address <= address)
            after = middle + 1;
        else
            end = middle;
    }
    if (!after)
        return NULL;
    const BinarySymbol *best = &all[after - 1];
    while (best > all && best[-1].address == best->address)
        best--;
    bool reaches = best->size ? address - best->address < best->size
                              : after < symbols->len || address == best->address;
    return reaches ? best : NULL;
}

guint symbols_count_named(const GArray *symbols, const char *name)
{
    guint count = 0;
    for (guint i = 0; i < symbols->len; i++)
        count += g_str_equal(g_array_index(symbols, BinarySymbol, i).name, name);
    return count;
}

/* The others name the padding before a function, or are Arm's mapping symbols. */
static bool is_function(const KernelSymbol *symbol)
{
    return strchr("tTwW", symbol->type) && !g_str_has_prefix(symbol->name, "__pfx_") &&
           symbol->name[0] != '$';
}

/* Such code is listed as if it were a module's. */
static bool is_generated(const KernelSymbol *symbol)
{
    return symbol->module &&
           (g_str_equal(symbol->module, "bpf") || g_str_has_prefix(symbol->module, "__builtin__"));
}

KernelListing *kernel_listing_load(const char *path)
{
    KernelListing *listing = g_new(KernelListing, 1);
    *listing = (KernelListing){NULL, g_array_new(FALSE, FALSE, sizeof(ListedSymbol)), true};
    char *rest = listing->text = kallsyms_read(path ? path : "/proc/kallsyms", &listing->trouble);
    for (KernelSymbol symbol; rest && kallsyms_next(&rest, &symbol);) {
        if (is_generated(&symbol))
            continue;
        ListedSymbol listed = {{symbol.name, symbol.address}, symbol.module, is_function(&symbol)};
        listing->is_hidden &= !listed.symbol.address;
        g_array_append_val(listing->symbols, listed);
    }
    for (guint i = 0; listing->is_hidden && i < listing->symbols->len; i++)
        g_array_index(listing->symbols, ListedSymbol, i).symbol.address =
            (uint64_t)(i + 1) * MADE_UP_SPACING;
    return listing;
}

void kernel_listing_free(KernelListing *listing)
{
    g_array_unref(listing->symbols);
    g_free(listing->text);
    g_clear_error(&listing->trouble);
    g_free(listing);
}
