#include "views/text/script_fields.h"

#include "base/error.h"
#include "perfdata/synthetic.h"

/* By bit. */
static const char *const field_names[] = {
    "comm", "pid", "tid", "cpu",    "time", "period", "event",   "trace",
    "addr", "ip",  "sym", "symoff", "dso",  "dsoff",  "srcline", NULL,
};

static const char *const type_names[SCRIPT_EVENT_TYPES] = {
    [PERF_TYPE_HARDWARE] = "hw", [PERF_TYPE_SOFTWARE] = "sw",      [PERF_TYPE_TRACEPOINT] = "trace",
    [PERF_TYPE_RAW] = "raw",     [PERF_TYPE_BREAKPOINT] = "break",
};

static bool find_field(const char *name, uint32_t *field, GError **error)
{
    for (unsigned bit = 0; field_names[bit]; bit++) {
        *field = UINT32_C(1) << bit;
        if (g_str_equal(name, field_names[bit]))
            return true;
    }
    g_autofree char *known = g_strjoinv(", ", (char **)field_names);
    return error_set(error, "there is no field '%s'; the fields are %s", name, known);
}

/* Gives -1 for all types. */
static bool take_type(const char **text, int *type, GError **error)
{
    const char *colon = strchr(*text, ':');
    *type = -1;
    if (!colon)
        return true;
    g_autofree char *name = g_strndup(*text, (size_t)(colon - *text));
    *text = colon + 1;
    for (*type = 0; *type < SCRIPT_EVENT_TYPES; ++*type) {
        if (g_strcmp0(name, type_names[*type]) == 0)
            return true;
    }
    return error_set(error, "there is no event type '%s'; the types are hw, sw, trace, raw, break",
                     name);
}

bool field_choice_parse(FieldChoice *choice, const char *text, GError **error)
{
    int type;
    if (!take_type(&text, &type, error))
        return false;
    uint32_t listed = 0;
    uint32_t added = 0;
    uint32_t removed = 0;
    g_auto(GStrv) names = g_strsplit(text, ",", 0);
    for (char **name = names; *name; name++) {
        char sign = **name;
        uint32_t *set = sign == '+' ? &added : &listed;
        set = sign == '-' ? &removed : set;
        uint32_t field;
        if (!find_field(*name + (set != &listed), &field, error))
            return false;
        *set |= field;
    }
    if (listed && (added || removed))
        return error_set(error, "either every field has a + or a -, or none does");

    for (int i = 0; i < SCRIPT_EVENT_TYPES; i++) {
        if (type >= 0 && i != type)
            continue;
        __auto_type chosen = &choice->by_type[i];
        if (!added && !removed)
            *chosen = (__typeof__(*chosen)){.replaces_defaults = true, .added = listed};
        chosen->added = (chosen->added | added) & ~removed;
        chosen->removed = (chosen->removed | removed) & ~added;
    }
    return true;
}

bool field_choice_names(const FieldChoice *choice, ScriptField field)
{
    for (int i = 0; i < SCRIPT_EVENT_TYPES; i++) {
        if (choice->by_type[i].added & field)
            return true;
    }
    return false;
}

static uint32_t default_fields(const struct perf_event_attr *attr)
{
    uint32_t fields = FIELD_COMM | FIELD_TID | FIELD_CPU | FIELD_TIME | FIELD_EVENT | FIELD_TRACE;
    uint32_t place = FIELD_IP | FIELD_SYM | FIELD_SYMOFF | FIELD_DSO;
    /* Its address stands for its details, and it happened on no one CPU. */
    if (synthetic_kind(attr))
        return (fields & ~FIELD_CPU) | place | FIELD_PERIOD;
    if (attr->type != PERF_TYPE_TRACEPOINT)
        return fields | place | FIELD_PERIOD | FIELD_ADDR;
    return attr->sample_type & PERF_SAMPLE_CALLCHAIN ? fields | place : fields;
}

uint32_t field_choice_for_event(const FieldChoice *choice, const struct perf_event_attr *attr)
{
    __auto_type chosen = &choice->by_type[MIN(attr->type, PERF_TYPE_MAX)];
    uint32_t fields = chosen->replaces_defaults ? 0 : default_fields(attr);
    fields = (fields | chosen->added) & ~chosen->removed;
    if (!(attr->sample_type & PERF_SAMPLE_CPU))
        fields &= ~FIELD_CPU;
    if (!(attr->sample_type & PERF_SAMPLE_TIME))
        fields &= ~FIELD_TIME;
    if (!(attr->sample_type & PERF_SAMPLE_ADDR))
        fields &= ~FIELD_ADDR;
    if (attr->type != PERF_TYPE_TRACEPOINT && synthetic_kind(attr) != SYNTHETIC_LATENCY)
        fields &= ~FIELD_TRACE;
    return fields;
}
