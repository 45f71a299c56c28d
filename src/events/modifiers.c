#include "events/modifiers.h"

#include "base/error.h"

/* b asks perf to count with BPF, and X not to regroup. Neither changes what is measured. */
static const char letters[] = "ukhIGHpPSDWebX";

enum {
    HIGHEST_PRECISION = 3,
};

bool modifiers_are_valid(const char *text)
{
    return *text && !text[strspn(text, letters)];
}

static void apply_modes(EventSpec *spec, const char *text)
{
    struct perf_event_attr *attr = &spec->attr;
    if (strpbrk(text, "ukh") && !spec->modes_given) {
        attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = true;
        spec->modes_given = true;
    }
    attr->exclude_user &= !strchr(text, 'u');
    attr->exclude_kernel &= !strchr(text, 'k');
    attr->exclude_hv &= !strchr(text, 'h');
    if (strpbrk(text, "GH") && !attr->exclude_guest && !attr->exclude_host)
        attr->exclude_guest = attr->exclude_host = true;
    attr->exclude_guest &= !strchr(text, 'G');
    attr->exclude_host &= !strchr(text, 'H');
    attr->exclude_idle |= strchr(text, 'I') != NULL;
}

bool modifiers_apply(EventSpec *spec, const char *text, GError **error)
{
    if (*text && !modifiers_are_valid(text))
        return error_set(error, "'%s' is not made of the modifiers u k h I G H p P S D W e", text);
    unsigned precision = spec->attr.precise_ip;
    for (const char *letter = text; *letter; letter++)
        precision += *letter == 'p';
    if (precision > HIGHEST_PRECISION)
        return error_set(error, "the highest precision is ppp");
    spec->attr.precise_ip = precision;
    apply_modes(spec, text);
    spec->most_precise |= strchr(text, 'P') != NULL;
    spec->reads_group |= strchr(text, 'S') != NULL;
    spec->weak_group |= strchr(text, 'W') != NULL;
    /* The kernel refuses these two on any but a group's leader. */
    spec->attr.pinned |= spec->group_size && strchr(text, 'D');
    spec->attr.exclusive |= spec->group_size && strchr(text, 'e');
    return true;
}

typedef bool TermSetter(EventSpec *spec, const Term *term, GError **error);

static bool term_number(const Term *term, uint64_t least, uint64_t most, uint64_t *number,
                        GError **error)
{
    return grammar_number(term->value ? term->value : "", least, most, number) ||
           error_set(error, "%s takes a number from %" G_GUINT64_FORMAT " to %" G_GUINT64_FORMAT,
                     term->name, least, most);
}

static bool set_name(EventSpec *spec, const Term *term, GError **error)
{
    if (!term->value)
        return error_set(error, "name takes a value, as in name=misses");
    g_free(spec->name);
    spec->name = g_strdup(term->value);
    return true;
}

static bool set_period(EventSpec *spec, const Term *term, GError **error)
{
    spec->terms.frequency = 0;
    return term_number(term, 1, INT64_MAX, &spec->terms.period, error);
}

static bool set_frequency(EventSpec *spec, const Term *term, GError **error)
{
    spec->terms.period = 0;
    return term_number(term, 1, INT32_MAX, &spec->terms.frequency, error);
}

static bool set_call_graph(EventSpec *spec, const Term *term, GError **error)
{
    static const struct {
        const char *name;
        CallGraphMode mode;
    } modes[] = {
        {"fp", CALL_GRAPH_FRAME_POINTER}, {"dwarf", CALL_GRAPH_DWARF}, {"auto", CALL_GRAPH_DWARF},
        {"lbr", CALL_GRAPH_BRANCHES},     {"no", CALL_GRAPH_NONE},     {"none", CALL_GRAPH_NONE},
    };
    spec->terms.has_call_graph = true;
    spec->terms.copies_only = g_strcmp0(term->value, "dwarf") == 0;
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++) {
        spec->terms.call_graph = modes[i].mode;
        if (g_strcmp0(term->value, modes[i].name) == 0)
            return true;
    }
    return error_set(error, "call-graph takes fp, dwarf, lbr or no");
}

static bool set_stack_size(EventSpec *spec, const Term *term, GError **error)
{
    uint64_t size = 0;
    bool valid = term_number(term, 1, UINT16_MAX, &size, error);
    spec->terms.stack_copy_size = (uint32_t)size;
    return valid;
}

static bool set_max_stack(EventSpec *spec, const Term *term, GError **error)
{
    uint64_t depth = 0;
    bool valid = term_number(term, 1, UINT16_MAX, &depth, error);
    spec->terms.max_stack = (uint16_t)depth;
    return valid;
}

static bool set_inherit(EventSpec *spec, const Term *term, GError **error)
{
    uint64_t on = 1;
    if (term->value && !term_number(term, 0, 1, &on, error))
        return false;
    spec->terms.no_inherit = on == g_str_equal(term->name, "no-inherit");
    return true;
}

static bool set_config(EventSpec *spec, const Term *term, GError **error)
{
    uint64_t value;
    if (!term_number(term, 0, UINT64_MAX, &value, error))
        return false;
    for (guint i = 0; i < spec->encodings->len; i++)
        *event_encoding_field(&g_array_index(spec->encodings, EventEncoding, i), term->name) =
            value;
    return true;
}

/* Asks for what sonde always does. */
static bool ignore(EventSpec *spec, const Term *term, GError **error)
{
    return true;
}

static bool refuse(EventSpec *spec, const Term *term, GError **error)
{
    return error_set(error, "sonde does not support perf's term '%s'; leave it out", term->name);
}

static const struct {
    const char *name;
    TermSetter *set;
} setters[] = {
    {"name", set_name},
    {"period", set_period},
    {"freq", set_frequency},
    {"call-graph", set_call_graph},
    {"stack-size", set_stack_size},
    {"max-stack", set_max_stack},
    {"inherit", set_inherit},
    {"no-inherit", set_inherit},
    {"config", set_config},
    {"config1", set_config},
    {"config2", set_config},
    {"time", ignore},
    {"no-overwrite", ignore},
    {"metric-id", ignore},
    {"config3", refuse},
    {"overwrite", refuse},
    {"branch_type", refuse},
    {"nr", refuse},
    {"percore", refuse},
    {"aux-output", refuse},
    {"aux-action", refuse},
    {"aux-sample-size", refuse},
};

static TermSetter *find_setter(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(setters); i++) {
        if (g_str_equal(name, setters[i].name))
            return setters[i].set;
    }
    return NULL;
}

bool terms_is_common(const char *name)
{
    return find_setter(name) != NULL;
}

void terms_offer_names(Nearest *nearest)
{
    for (size_t i = 0; i < G_N_ELEMENTS(setters); i++) {
        if (setters[i].set != refuse)
            nearest_offer(nearest, setters[i].name, setters[i].name);
    }
}

bool terms_apply(EventSpec *spec, const Term *term, GError **error)
{
    TermSetter *set = find_setter(term->name);
    if (set)
        return set(spec, term, error);
    g_auto(Nearest) nearest = {.wanted = term->name};
    terms_offer_names(&nearest);
    return error_set(error, "it takes no term '%s'; the nearest is '%s'", term->name, nearest.best);
}
