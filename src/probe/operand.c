#include "probe/operand.h"

#include "base/error.h"

#include <inttypes.h>

/* The whole match and its groups, with "" for one that took no part; or NULL. */
static char **match(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_ANCHORED, 0, NULL);
    g_autoptr(GMatchInfo) found = NULL;
    if (!g_regex_match(regex, text, 0, &found))
        return NULL;
    GPtrArray *groups = g_ptr_array_new();
    for (int i = 0; i <= g_regex_get_capture_count(regex); i++) {
        bool took_part = i < g_match_info_get_match_count(found);
        g_ptr_array_add(groups, took_part ? g_match_info_fetch(found, i) : g_strdup(""));
    }
    g_ptr_array_add(groups, NULL);
    return (char **)g_ptr_array_free(groups, FALSE);
}

static bool find_variable(const Binary *binary, const char *name, uint64_t *address, GError **error)
{
    g_autoptr(GArray) symbols = g_array_new(FALSE, FALSE, sizeof(BinarySymbol));
    g_autoptr(GStringChunk) names = g_string_chunk_new(1024);
    symbols_add_elf(symbols, binary->file, SYMBOLS_DATA, names);
    if (binary->dwarf_holder && binary->dwarf_holder != binary->file)
        symbols_add_elf(symbols, binary->dwarf_holder, SYMBOLS_DATA, names);
    symbols_sort(symbols);
    for (guint i = 0; i < symbols->len; i++) {
        if (g_str_equal(g_array_index(symbols, BinarySymbol, i).name, name))
            *address = g_array_index(symbols, BinarySymbol, i).address;
    }
    guint count = symbols_count_named(symbols, name);
    return count == 1 || error_set(error, "the file has %s named %s",
                                   count ? "several symbols" : "no symbol", name);
}

/* A sum of numbers and at most one symbol, as in "4+table". */
typedef struct {
    uint64_t value;
    bool has_symbol;
} Sum;

static bool evaluate(const Binary *binary, const char *text, Sum *sum, GError **error)
{
    *sum = (Sum){0};
    while (*text) {
        g_auto(GStrv) term = match("([-+]?)(?:(0x[[:xdigit:]]+|\\d+)|([\\w.$]+))(?=[-+]|$)", text);
        if (!term || (*term[3] && (sum->has_symbol || *term[1] == '-')))
            return error_set(error, "'%s' is not an address that sonde can work out", text);
        uint64_t value = g_ascii_strtoull(term[2], NULL, 0);
        if (*term[3] && !find_variable(binary, term[3], &value, error))
            return false;
        sum->has_symbol |= *term[3] != '\0';
        sum->value += *term[1] == '-' ? -value : value;
        text += strlen(term[0]);
    }
    return true;
}

/* The kernel's name for a general register of any width, or NULL. */
static char *x86_register(const char *name)
{
    g_auto(GStrv) parts =
        match("%(?:[re]?([abcd])[xlh]|[re]?([sd]i|[sb]p)l?|(r\\d+)[dwb]?)$", name);
    return parts ? g_strconcat("%", parts[1], *parts[1] ? "x" : "", parts[2], parts[3], NULL)
                 : NULL;
}

static char *arm64_register(const char *name)
{
    g_auto(GStrv) parts = match("(?:[xw](\\d+)|(sp)|[xw](zr))$", name);
    if (!parts)
        return NULL;
    return *parts[3] ? g_strdup("\\0")
                     : g_strconcat(*parts[1] ? "%x" : "%", parts[1], parts[2], NULL);
}

static char *refuse(const char *operand, GError **error)
{
    if (g_regex_match_simple("^(%([xyz]?mm|st)|[vqdshb]\\d)", operand, G_REGEX_RAW, 0))
        error_format(error, 0, "it is in %s, a vector register, which the kernel cannot fetch",
                     operand);
    else
        error_format(error, 0, "it is at %s, which is more than the kernel can work out", operand);
    return NULL;
}

/* The value at `displacement` from `base`, or at that address alone if `base` is NULL. */
static char *in_memory(Binary *binary, uint64_t site, const char *displacement, const char *base,
                       GError **error)
{
    Sum sum;
    if (!evaluate(binary, displacement, &sum, error))
        return NULL;
    if (!base) {
        base = binary->file->header.e_machine == EM_AARCH64 ? "%pc" : "%ip";
        sum.value -= site;
    }
    return g_strdup_printf("%+" PRId64 "(%s)", (int64_t)sum.value, base);
}

static char *constant(Binary *binary, const char *text, GError **error)
{
    Sum sum;
    if (!evaluate(binary, text, &sum, error))
        return NULL;
    if (sum.has_symbol && binary->file->header.e_type != ET_EXEC)
        return refuse(text, error);
    return g_strdup_printf("\\%" PRId64, (int64_t)sum.value);
}

static char *translate_x86(Binary *binary, uint64_t site, const char *operand, GError **error)
{
    if (*operand == '$')
        return constant(binary, operand + 1, error);
    g_auto(GStrv) memory = match("([^%(]*)(?:\\((%\\w+)\\))?$", operand);
    if (!memory) {
        char *name = x86_register(operand);
        return name ? name : refuse(operand, error);
    }
    bool is_absolute = !*memory[2] || g_str_equal(memory[2], "%rip");
    g_autofree char *base = is_absolute ? NULL : x86_register(memory[2]);
    if (!is_absolute && !base)
        return refuse(operand, error);
    return in_memory(binary, site, memory[1], base, error);
}

static char *translate_arm64(Binary *binary, uint64_t site, const char *operand, GError **error)
{
    g_auto(GStrv) number = match("#?(-?\\d\\w*)$", operand);
    if (number)
        return constant(binary, number[1], error);
    /* The register holds the rest of the symbol's address. */
    g_auto(GStrv) global = match("\\[\\w+, *#?:lo12:([^\\]]+)\\]$", operand);
    if (global)
        return in_memory(binary, site, global[1], NULL, error);
    g_auto(GStrv) memory = match("\\[(\\w+)(?:, *#?(-?\\d\\w*))?\\]$", operand);
    g_autofree char *name = arm64_register(memory ? memory[1] : operand);
    if (!name)
        return refuse(operand, error);
    return memory ? in_memory(binary, site, memory[2], name, error) : g_steal_pointer(&name);
}

char *operand_translate(Binary *binary, uint64_t site, const char *text, char **type,
                        GError **error)
{
    uint16_t machine = binary->file->header.e_machine;
    /* The first version of the format gives no size. */
    g_auto(GStrv) parts = match("(?:(-?)([1248])(f?)@)?([^@]+)$", text);
    if (!parts || (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64))
        return refuse(text, error);
    unsigned size = *parts[2] ? (unsigned)(*parts[2] - '0') : binary->file->word_size;
    const char *operand = parts[4];
    if (size > binary->file->word_size && *operand == '%') {
        error_format(error, 0, "it is in two registers, and the marker names only one");
        return NULL;
    }
    char *fetch =
        (machine == EM_AARCH64 ? translate_arm64 : translate_x86)(binary, site, operand, error);
    if (fetch && g_regex_match_simple("^%[abcd]h$", operand, G_REGEX_RAW, 0))
        *type = g_strdup("b8@8/16");
    else if (fetch)
        *type = g_strdup_printf("%c%u",
                                *parts[3] && size >= 4 ? 'f'
                                : *parts[1]            ? 's'
                                                       : 'u',
                                size * 8);
    return fetch;
}
