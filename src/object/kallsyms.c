#include "object/kallsyms.h"

#include "base/error.h"
#include "object/symbol_rank.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* How far a symbol with no successor in its own module may reach. */
    LAST_SYMBOL_ALIGNMENT = 4096,
};

static const char *const anchor_names[] = {"_text", "_stext", "_etext", "_edata"};

struct Kallsyms {
    char *text;      /* The listing, cut into the names. */
    GArray *symbols; /* Of KernelSymbol, by address, one for each address. */
    uint64_t anchors[G_N_ELEMENTS(anchor_names)];
    GHashTable *first_functions; /* Of KernelSymbol, by module. */
};

static bool is_text(char type)
{
    return g_ascii_tolower(type) == 't' || g_ascii_tolower(type) == 'w';
}

/* strtoull would take a third of the time that parsing does. */
static uint64_t take_hex(char **text)
{
    uint64_t value = 0;
    char *at = *text;
    for (; g_ascii_isxdigit(*at); at++)
        value = value << 4 | (uint64_t)((*at & 15) + 9 * (*at >> 6));
    *text = at;
    return value;
}

/* NULL after the last. strsep is slower, as it looks for any of a set of characters. */
static char *take_line(char **text)
{
    char *line = *text;
    char *end = strchrnul(line, '\n');
    *text = *end ? end + 1 : end;
    *end = '\0';
    return *text == line ? NULL : line;
}

/* A line is "ADDRESS TYPE NAME", then perhaps a tab and "[MODULE]". */
static bool parse_line(char *line, KernelSymbol *symbol)
{
    char *at = line;
    symbol->address = take_hex(&at);
    if (at[0] != ' ' || at[1] == '\0' || at[2] != ' ')
        return false;
    symbol->type = at[1];
    symbol->name = at + 3;
    at += 3 + strcspn(at + 3, "\t \r");
    char *bracket = *at ? strchr(at, '[') : NULL;
    *at = '\0';
    symbol->module = bracket ? bracket + 1 : NULL;
    if (bracket)
        bracket[strcspn(bracket, "]")] = '\0';
    return true;
}

bool kallsyms_next(char **text, KernelSymbol *symbol)
{
    for (char *line; (line = take_line(text));) {
        if (parse_line(line, symbol))
            return true;
    }
    return false;
}

static SymbolBinding binding_of(const KernelSymbol *symbol)
{
    if (g_ascii_tolower(symbol->type) == 'w')
        return BINDING_WEAK;
    return g_ascii_isupper(symbol->type) ? BINDING_GLOBAL : BINDING_LOCAL;
}

static bool is_better_name(const KernelSymbol *a, const KernelSymbol *b)
{
    if (is_text(a->type) != is_text(b->type))
        return is_text(a->type);
    return symbol_outranks(a->name, binding_of(a), b->name, binding_of(b));
}

static int compare_addresses(const void *left, const void *right)
{
    const KernelSymbol *a = left;
    const KernelSymbol *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static void keep_best_names(GArray *symbols)
{
    KernelSymbol *all = &g_array_index(symbols, KernelSymbol, 0);
    guint kept = 0;
    for (guint i = 0; i < symbols->len; i++) {
        if (kept == 0 || all[kept - 1].address != all[i].address)
            all[kept++] = all[i];
        else if (is_better_name(&all[i], &all[kept - 1]))
            all[kept - 1] = all[i];
    }
    g_array_set_size(symbols, kept);
}

static void set_sizes(GArray *symbols)
{
    KernelSymbol *all = &g_array_index(symbols, KernelSymbol, 0);
    for (guint i = 0; i < symbols->len; i++) {
        bool is_last = i + 1 == symbols->len;
        uint64_t gap = is_last ? UINT64_MAX : all[i + 1].address - all[i].address;
        uint64_t reach = 2 * LAST_SYMBOL_ALIGNMENT - all[i].address % LAST_SYMBOL_ALIGNMENT;
        bool has_successor = !is_last && g_strcmp0(all[i + 1].module, all[i].module) == 0;
        all[i].size = has_successor ? gap : MIN(gap, reach);
    }
}

static void note_anchor(Kallsyms *table, const KernelSymbol *symbol)
{
    if (symbol->module || symbol->name[0] != '_' || symbol->name[1] == '_')
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(anchor_names); i++) {
        if (g_str_equal(symbol->name, anchor_names[i]))
            table->anchors[i] = symbol->address;
    }
}

static GHashTable *find_first_functions(GArray *symbols)
{
    GHashTable *first = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = symbols->len; i-- > 0;) {
        KernelSymbol *symbol = &g_array_index(symbols, KernelSymbol, i);
        if (symbol->module && is_text(symbol->type))
            g_hash_table_insert(first, (char *)symbol->module, symbol);
    }
    return first;
}

/* Neither procfs nor a pipe tells its size beforehand. */
static bool read_listing(const char *path, GString *text, GError **error)
{
    enum {
        LARGEST_MIB = 256
    };
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(error, "cannot read %s: %s", path, g_strerror(errno));
    char chunk[BUFSIZ];
    size_t size;
    while ((size = fread(chunk, 1, sizeof chunk, file)) && text->len + size < LARGEST_MIB << 20)
        g_string_append_len(text, chunk, (gssize)size);
    int failure = ferror(file) ? errno : 0;
    fclose(file);
    if (failure)
        return error_set(error, "cannot read %s: %s", path, g_strerror(failure));
    return size == 0 || error_set(error, "%s has %d MiB or more; name a copy of /proc/kallsyms",
                                  path, LARGEST_MIB);
}

char *kallsyms_read(const char *path, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    return read_listing(path, text, error) ? g_string_free(g_steal_pointer(&text), false) : NULL;
}

Kallsyms *kallsyms_load(const char *path, GError **error)
{
    char *text = kallsyms_read(path, error);
    return text ? kallsyms_parse(text) : NULL;
}

Kallsyms *kallsyms_parse(char *text)
{
    Kallsyms *table = g_new(Kallsyms, 1);
    *table = (Kallsyms){.text = text,
                        .symbols = g_array_sized_new(FALSE, FALSE, sizeof(KernelSymbol), 1)};

    bool sorted = true;
    uint64_t previous = 0;
    for (KernelSymbol symbol = {0}; kallsyms_next(&text, &symbol);) {
        if (!symbol.address)
            continue;
        note_anchor(table, &symbol);
        /* Arm's mapping symbols lie inside functions. */
        if (symbol.name[0] == '$')
            continue;
        sorted &= symbol.address >= previous;
        previous = symbol.address;
        g_array_append_val(table->symbols, symbol);
    }
    if (!sorted)
        g_array_sort(table->symbols, compare_addresses);
    keep_best_names(table->symbols);
    set_sizes(table->symbols);
    table->first_functions = find_first_functions(table->symbols);
    return table;
}

void kallsyms_free(Kallsyms *table)
{
    g_hash_table_unref(table->first_functions);
    g_array_unref(table->symbols);
    g_free(table->text);
    g_free(table);
}

bool kallsyms_is_empty(const Kallsyms *table)
{
    return table->symbols->len == 0;
}

static int compare_to_range(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const KernelSymbol *symbol = element;
    return address < symbol->address ? -1 : address - symbol->address >= symbol->size;
}

const KernelSymbol *kallsyms_find(const Kallsyms *table, uint64_t address)
{
    const KernelSymbol *symbol = bsearch(&address, table->symbols->data, table->symbols->len,
                                         sizeof *symbol, compare_to_range);
    /* Data symbols are kept only to end the functions before them. */
    return symbol && is_text(symbol->type) ? symbol : NULL;
}

uint64_t kallsyms_anchor(const Kallsyms *table, const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(anchor_names); i++) {
        if (g_str_equal(name, anchor_names[i]))
            return table->anchors[i];
    }
    return 0;
}

uint64_t kallsyms_module_start(const Kallsyms *table, const char *module)
{
    const KernelSymbol *first = g_hash_table_lookup(table->first_functions, module);
    return first ? first->address : 0;
}
