#include "probe/summary.h"

#include "object/elf_symbols.h"

#include <inttypes.h>

static void summary_clear(void *data)
{
    ProbeSummary *summary = data;
    g_free(summary->name);
    g_free(summary->place);
    g_free(summary->owner);
    g_free(summary->arguments);
}

GArray *summaries_new(void)
{
    GArray *summaries = g_array_new(FALSE, FALSE, sizeof(ProbeSummary));
    g_array_set_clear_func(summaries, summary_clear);
    return summaries;
}

ProbeSummary summary_of_definition(const Definition *definition, const Binary *binary)
{
    GString *arguments = g_string_new(NULL);
    for (guint i = 0; i < definition->fetches->len; i++) {
        const Fetch *fetch = g_ptr_array_index(definition->fetches, i);
        g_string_append_printf(arguments, "%s%s", i ? " " : "", fetch->name);
    }
    return (ProbeSummary){
        .name = g_strconcat(definition->group, ":", definition->event, NULL),
        .place = g_strdup(definition->description),
        .owner = g_strdup(definition->is_user ? binary->path : binary->module),
        .arguments = g_string_free(arguments, FALSE),
    };
}

static bool find_symbol(Binary *binary, const char *name, uint64_t *address)
{
    const GArray *functions = binary_functions(binary);
    for (guint i = 0; i < functions->len; i++) {
        *address = g_array_index(functions, BinarySymbol, i).address;
        if (g_str_equal(g_array_index(functions, BinarySymbol, i).name, name))
            return true;
    }
    return binary->file && elf_symbols_value_of(binary->file, name, address);
}

/* `spelled` is "0xOFFSET" in a program, and else "SYMBOL" or "SYMBOL+OFFSET". */
static bool find_address(Binary *binary, const char *spelled, uint64_t *address)
{
    if (binary->kind == BINARY_USER)
        return elf_file_link_address(binary->file, g_ascii_strtoull(spelled, NULL, 16), address);
    g_autofree char *symbol = g_strndup(spelled, strcspn(spelled, "+"));
    if (!binary_check_running(binary, NULL) ||
        (!binary->file && binary_listing(binary)->is_hidden) ||
        !find_symbol(binary, symbol, address))
        return false;
    *address += g_ascii_strtoull(spelled + strlen(symbol), NULL, 0);
    return true;
}

/* NULL if no function is known there. */
static char *describe_address(Binary *binary, uint64_t address, bool is_return)
{
    g_autoptr(GArray) sites = sites_new();
    Site site = site_at(binary, address);
    g_array_append_val(sites, site);
    if (!site.function)
        return NULL;
    GString *place = g_string_new(site.function);
    const BinarySymbol *symbol = binary_function_at(binary, address);
    uint32_t first = site.declaration_line;
    if (is_return)
        g_string_append(place, "%return");
    else if (!site.is_entry && first && site.line > first)
        g_string_append_printf(place, ":%" PRIu32, site.line - first);
    else if (!site.is_inlined && symbol && address > symbol->address)
        g_string_append_printf(place, "+%" PRIu64, address - symbol->address);
    if (site.file)
        g_string_append_printf(place, "@%s", site.file);
    return g_string_free(place, FALSE);
}

static char *argument_names(char **arguments)
{
    for (char **argument = arguments; *argument; argument++)
        (*argument)[strcspn(*argument, "=")] = '\0';
    return g_strjoinv(" ", arguments);
}

/* The line is "p:GROUP/EVENT [OWNER:]PLACE NAME=FETCH...", with an r for a return probe. */
ProbeSummary summary_of_registered(const Registered *probe, Binaries *binaries)
{
    g_auto(GStrv) words = g_strsplit(probe->line, " ", 0);
    const char *colon = strrchr(words[1], ':');
    const char *spelled = colon ? colon + 1 : words[1];
    ProbeSummary summary = {
        .name = g_strconcat(probe->group, ":", probe->event, NULL),
        .owner = colon ? g_strndup(words[1], (size_t)(colon - words[1])) : NULL,
        .arguments = argument_names(words + 2),
    };
    BinaryName name = {probe->is_user ? summary.owner : NULL,
                       probe->is_user ? NULL : summary.owner};
    Binary *binary = binaries_get(binaries, name, NULL);
    bool is_return = probe->line[0] == 'r';
    uint64_t address;
    if (binary && find_address(binary, spelled, &address))
        summary.place = describe_address(binary, address, is_return);
    if (!summary.place)
        summary.place = g_strconcat(spelled, is_return ? "%return" : "", NULL);
    return summary;
}
