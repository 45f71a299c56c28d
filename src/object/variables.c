#include "object/variables.h"

#include "object/demangle.h"

#include <inttypes.h>

typedef struct {
    uint64_t start;
    uint64_t size;
    const char *name;
} Variable;

struct Variables {
    GArray *sorted; /* Of Variable. */
};

static int compare_variables(const void *first, const void *second)
{
    const Variable *a = first;
    const Variable *b = second;
    return (a->start > b->start) - (a->start < b->start);
}

static void read_table(const ElfFile *file, GArray *variables)
{
    const ElfSection *table = elf_file_section_of_type(file, SHT_SYMTAB);
    if (!table)
        table = elf_file_section_of_type(file, SHT_DYNSYM);
    Elf_Data *data = table ? elf_getdata(table->handle, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF)
            continue;
        Variable variable = {symbol.st_value, symbol.st_size,
                             elf_strptr(file->elf, table->header.sh_link, symbol.st_name)};
        if (variable.name && variable.size)
            g_array_append_val(variables, variable);
    }
}

Variables *variables_new(Object *object)
{
    Variables *variables = g_new(Variables, 1);
    variables->sorted = g_array_new(FALSE, FALSE, sizeof(Variable));
    const ElfFile *file = object_file(object);
    if (file)
        read_table(file, variables->sorted);
    g_array_sort(variables->sorted, compare_variables);
    return variables;
}

void variables_free(Variables *variables)
{
    g_array_unref(variables->sorted);
    g_free(variables);
}

static int compare_place(const void *address, const void *element)
{
    uint64_t place = *(const uint64_t *)address;
    const Variable *variable = element;
    return place < variable->start ? -1 : place - variable->start >= variable->size;
}

char *variables_describe(const Variables *variables, uint64_t link_address)
{
    const GArray *sorted = variables->sorted;
    const Variable *found = sorted->len ? bsearch(&link_address, sorted->data, sorted->len,
                                                  sizeof *found, compare_place)
                                        : NULL;
    if (!found)
        return NULL;
    g_autofree char *demangled = demangle(found->name);
    const char *name = demangled ? demangled : found->name;
    uint64_t offset = link_address - found->start;
    return offset ? g_strdup_printf("%s+0x%" PRIx64, name, offset) : g_strdup(name);
}
