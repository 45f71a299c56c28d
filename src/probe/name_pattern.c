#include "probe/name_pattern.h"

#include "object/demangle.h"

#include <fnmatch.h>

#define WORD_BYTES G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_$"

enum {
    DEEPEST_IMPL = 8,
    HASH_DIGITS = 16,
};

/* What lies between two "::". */
typedef struct {
    char *name;
    char *arguments; /* In canonical form; NULL if there are none. */
} Part;

typedef struct {
    GArray *parts;
    GArray *trait_parts; /* The same method by way of its Rust trait, or NULL. */
    char *parameters;    /* Of the last part, in canonical form; or NULL. */
    bool is_const;
} Name;

struct NamePattern {
    char *text;
    Name name;
    char *hash; /* As Rust mangles it; or NULL. */
    const char *key;
    bool is_rooted;
    bool is_glob;
};

/* Past the bracket that closes the one at `at`. */
static const char *skip_brackets(const char *at)
{
    for (int depth = 0; *at; at++) {
        if (g_str_has_prefix(at, "->"))
            at++;
        else if (strchr("<([{", *at))
            depth++;
        else if (strchr(">)]}", *at) && --depth == 0)
            return at + 1;
    }
    return at;
}

static bool is_word(const char *at, size_t length, const char *word)
{
    return length == strlen(word) && strncmp(at, word, length) == 0;
}

/* Returns how much of the text the word stands for. */
static size_t append_word(GString *out, const char *at, size_t length)
{
    static const char *const sizes[] = {"unsigned ", "long ", "short "};
    if (g_str_has_prefix(at + length, "::"))
        return length + 2;
    if (is_word(at, length, "struct") || is_word(at, length, "class") ||
        is_word(at, length, "enum"))
        return length;
    if (g_str_has_prefix(at, "basic_string<char") &&
        strchr(",>", at[strlen("basic_string<char")])) {
        g_string_append(out, "string ");
        return (size_t)(skip_brackets(at + length) - at);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        if (is_word(at, length, "int") && g_str_has_suffix(out->str, sizes[i]))
            return length;
    }
    if (is_word(at, length, "unsigned") && g_str_has_suffix(out->str, "long "))
        g_string_insert(out, (gssize)(out->len - strlen("long ")), "unsigned ");
    else
        g_string_append_c(g_string_append_len(out, at, (gssize)length), ' ');
    return length;
}

/* A list of types without namespaces, evenly spaced, and with each `const` after its type. */
static char *canonical_types(const char *at, const char *end)
{
    GString *out = g_string_new(NULL);
    bool is_const = false;
    while (at < end) {
        size_t length = strspn(at, WORD_BYTES);
        if (is_word(at, length, "const")) {
            is_const = true;
        } else if (length) {
            length = append_word(out, at, length);
        } else if (g_str_has_prefix(at, "(anonymous namespace)::")) {
            length = strlen("(anonymous namespace)::");
        } else if (*at != ' ') {
            bool ends_type = strchr("*&", *at);
            g_string_append(out, is_const && ends_type ? "const " : "");
            is_const = is_const && !ends_type && *at == '<';
            g_string_append_c(out, *at);
        }
        at += MAX(length, 1);
    }
    if (g_str_equal(out->str, "void "))
        g_string_truncate(out, 0);
    return g_string_free(out, FALSE);
}

static void part_clear(void *data)
{
    Part *part = data;
    g_free(part->name);
    g_free(part->arguments);
}

static GArray *parts_new(void)
{
    GArray *parts = g_array_new(FALSE, FALSE, sizeof(Part));
    g_array_set_clear_func(parts, part_clear);
    return parts;
}

static Part *last_part(const GArray *parts)
{
    return parts->len ? &g_array_index(parts, Part, parts->len - 1) : NULL;
}

static void name_clear(Name *name)
{
    g_clear_pointer(&name->parts, g_array_unref);
    g_clear_pointer(&name->trait_parts, g_array_unref);
    g_free(name->parameters);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Name, name_clear)

/* The brackets in an operator's name need not pair. */
static size_t operator_length(const char *at)
{
    static const char *const symbols[] = {"()", "[]", "<=>", "<<=", ">>=", "->*", "<<",
                                          ">>", "<=", ">=",  "->",  "<",   ">"};
    size_t length = strspn(at, WORD_BYTES);
    if (!is_word(at, length, "operator"))
        return 0;
    length += strspn(at + length, " ");
    for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++) {
        if (g_str_has_prefix(at + length, symbols[i]))
            return length + strlen(symbols[i]);
    }
    return length + strcspn(at + length, "(<");
}

static const char *read_part(const char *at, Part *part, Name *name)
{
    GString *own = g_string_new(NULL);
    g_clear_pointer(&name->parameters, g_free);
    for (const char *end = at + operator_length(at); at < end; at++)
        g_string_append_len(own, at, *at != ' ');
    while (*at && !g_str_has_prefix(at, "::")) {
        const char *end = strchr("<([{", *at) ? skip_brackets(at) : at + 1;
        if (*at == '<' && !part->arguments)
            part->arguments = canonical_types(at + 1, end - 1);
        else if (*at == '(' && own->len && !name->parameters)
            name->parameters = canonical_types(at + 1, end - 1);
        else if (name->parameters)
            name->is_const |= g_str_has_prefix(at, "const");
        else if (*at != ' ' && !g_str_has_prefix(at, "[abi:"))
            g_string_append_len(own, at, end - at);
        at = end;
    }
    part->name = g_string_free(own, FALSE);
    return at;
}

/* Namespaces that the source never names. */
static bool is_unwritten(const char *name)
{
    return !*name || g_str_equal(name, "(anonymousnamespace)") ||
           g_str_equal(name, "(anonymous namespace)") || g_str_equal(name, "__cxx11") ||
           g_str_equal(name, "__1");
}

static const char *find_outside_brackets(const char *at, const char *word)
{
    for (; *at; at = strchr("<([{", *at) ? skip_brackets(at) : at + 1) {
        if (g_str_has_prefix(at, word))
            return at;
    }
    return NULL;
}

static void read_name(const char *at, Name *name, bool by_trait, int depth);

/* "TYPE", "TYPE as TRAIT", "impl TYPE" or "impl TRAIT for TYPE". Returns whether it has a trait. */
static bool read_impl(char *text, Name *name, bool by_trait, int depth)
{
    bool is_block = g_str_has_prefix(text, "impl ");
    text += is_block ? strlen("impl ") : 0;
    const char *word = is_block ? " for " : " as ";
    char *middle = (char *)find_outside_brackets(text, word);
    if (middle) {
        *middle = '\0';
        text = by_trait == is_block ? text : middle + strlen(word);
    }
    g_array_set_size(name->parts, 0);
    read_name(text + strspn(text, "&"), name, false, depth + 1);
    return middle != NULL;
}

static void read_name(const char *at, Name *name, bool by_trait, int depth)
{
    while (*at) {
        if (*at == '<' && depth < DEEPEST_IMPL &&
            (!name->parts->len || g_str_has_prefix(at, "<impl "))) {
            const char *end = skip_brackets(at);
            g_autofree char *inner = g_strndup(at + 1, (size_t)MAX(end - at - 2, 0));
            if (read_impl(inner, name, by_trait, depth) && !depth && !name->trait_parts)
                name->trait_parts = parts_new();
            at = end;
        } else {
            Part part = {0};
            at = read_part(at, &part, name);
            Part *last = last_part(name->parts);
            if (!*part.name && last && !last->arguments)
                last->arguments = g_steal_pointer(&part.arguments); /* As in "parse::<u8>". */
            if (is_unwritten(part.name))
                part_clear(&part);
            else
                g_array_append_val(name->parts, part);
        }
        at += g_str_has_prefix(at, "::") ? 2 : 0;
    }
}

static Name name_parse(const char *text)
{
    Name name = {.parts = parts_new()};
    read_name(text, &name, false, 0);
    if (name.trait_parts) {
        g_auto(Name) other = {.parts = g_array_ref(name.trait_parts)};
        read_name(text, &other, true, 0);
    }
    return name;
}

static bool is_identifier(const char *text)
{
    return *text && !text[strspn(text, WORD_BYTES)];
}

NamePattern *name_pattern_new(const char *text)
{
    NamePattern *pattern = g_new0(NamePattern, 1);
    pattern->text = g_strdup(text);
    pattern->is_rooted = g_str_has_prefix(text, "::");
    pattern->is_glob = strpbrk(text, "*?[") != NULL;
    char *hash = g_strrstr(pattern->text, "::h");
    if (hash && strlen(hash + 3) == HASH_DIGITS &&
        strspn(hash + 3, "0123456789abcdef") == HASH_DIGITS) {
        pattern->hash = g_strdup(hash + 2);
        *hash = '\0';
    }
    pattern->name = name_parse(pattern->text);
    const Part *last = last_part(pattern->name.parts);
    /* A dot makes it Go's, whose functions have their packages in their names. */
    if (last && is_identifier(last->name) && !strchr(text, '.') &&
        !g_str_has_prefix(last->name, "operator"))
        pattern->key = last->name;
    return pattern;
}

void name_pattern_free(NamePattern *pattern)
{
    name_clear(&pattern->name);
    g_free(pattern->text);
    g_free(pattern->hash);
    g_free(pattern);
}

const char *name_pattern_key(const NamePattern *pattern)
{
    return pattern->key;
}

bool name_pattern_has_parameters(const NamePattern *pattern)
{
    return pattern->name.parameters != NULL;
}

/* A template's last arguments may be left out, as its defaults are in the source. */
static bool types_fit(const char *wanted, const char *actual)
{
    while (*wanted || *actual) {
        if (*wanted == *actual) {
            wanted++;
            actual++;
        } else if (*wanted == '>' && *actual == ',') {
            while (*actual && *actual != '>')
                actual = *actual == '<' ? skip_brackets(actual) : actual + 1;
        } else {
            return false;
        }
    }
    return true;
}

static bool part_fits(const Part *wanted, const Part *actual, bool as_glob)
{
    if (as_glob ? fnmatch(wanted->name, actual->name, 0) != 0
                : !g_str_equal(wanted->name, actual->name))
        return false;
    if (!wanted->arguments || (as_glob && g_str_equal(wanted->arguments, "*")))
        return true;
    g_autofree char *left = g_strconcat(wanted->arguments, ">", NULL);
    g_autofree char *right = g_strconcat(actual->arguments ? actual->arguments : "", ">", NULL);
    return types_fit(left, right);
}

static Fit parts_fit(const GArray *wanted, const GArray *actual, bool as_glob)
{
    if (!actual || !actual->data || !wanted->len || wanted->len > actual->len)
        return FIT_NONE;
    guint skipped = actual->len - wanted->len;
    for (guint i = 0; i < wanted->len; i++) {
        if (!part_fits(&g_array_index(wanted, Part, i), &g_array_index(actual, Part, skipped + i),
                       as_glob))
            return FIT_NONE;
    }
    if (as_glob)
        return skipped ? FIT_GLOB_END : FIT_GLOB;
    return skipped ? FIT_END : FIT_WHOLE;
}

static Fit name_fit(const NamePattern *pattern, const Name *actual, bool as_glob)
{
    const Name *wanted = &pattern->name;
    Fit fit = parts_fit(wanted->parts, actual->parts, as_glob);
    Fit by_trait = parts_fit(wanted->trait_parts ? wanted->trait_parts : wanted->parts,
                             actual->trait_parts, as_glob);
    fit = wanted->trait_parts ? MIN(fit, by_trait) : MAX(fit, by_trait);
    return pattern->is_rooted && (fit == FIT_END || fit == FIT_GLOB_END) ? FIT_NONE : fit;
}

static bool parameters_fit(const Name *wanted, const char *mangled, const char *parameters)
{
    if (!wanted->parameters)
        return true;
    g_autofree char *signature = demangle_signature(mangled);
    if (!signature)
        signature = g_strconcat("f", parameters, NULL);
    g_auto(Name) actual = name_parse(signature);
    return actual.parameters && types_fit(wanted->parameters, actual.parameters) &&
           (actual.is_const || !wanted->is_const);
}

static char *without_type_arguments(const char *name)
{
    GString *bare = g_string_new(NULL);
    for (const char *at = name; *at; at = *at == '[' ? skip_brackets(at) : at + 1)
        g_string_append_len(bare, at, *at != '[');
    return g_string_free(bare, FALSE);
}

/* As in "net/http.(*Server).Serve" or "main.Sum[go.shape.int]". */
static Fit go_name_fit(const NamePattern *pattern, const char *name)
{
    g_autofree char *bare = without_type_arguments(name);
    if (g_str_equal(bare, pattern->text))
        return FIT_WHOLE;
    for (const char *at = bare; (at = strpbrk(at, "/.")); at++) {
        if (g_str_equal(at + 1, pattern->text))
            return FIT_END;
    }
    return pattern->is_glob && fnmatch(pattern->text, name, 0) == 0 ? FIT_GLOB : FIT_NONE;
}

Fit name_pattern_fit(const NamePattern *pattern, const char *name, const char *own,
                     const char *parameters)
{
    if (g_str_equal(name, pattern->text))
        return FIT_WHOLE;
    if (pattern->hash && !strstr(name, pattern->hash))
        return FIT_NONE;
    g_autofree char *demangled = demangle(name);
    const char *plain = demangled ? demangled : name;
    if (!strstr(plain, "::") && strchr(plain, '.'))
        return go_name_fit(pattern, plain);
    g_auto(Name) actual = name_parse(plain);
    Part *last = last_part(actual.parts);
    const char *arguments = own && !operator_length(own) ? strchr(own, '<') : NULL;
    if (last && !last->arguments && arguments)
        last->arguments = canonical_types(arguments + 1, skip_brackets(arguments) - 1);
    Fit fit = name_fit(pattern, &actual, false);
    if (!fit && pattern->is_glob &&
        !g_str_has_prefix(
            last_part(pattern->name.parts) ? last_part(pattern->name.parts)->name : "", "operator"))
        fit = fnmatch(pattern->text, plain, 0) == 0 ? FIT_GLOB : name_fit(pattern, &actual, true);
    return fit && parameters_fit(&pattern->name, name, parameters) ? fit : FIT_NONE;
}
