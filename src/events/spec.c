#include "events/spec.h"

#include "base/error.h"
#include "events/generic.h"
#include "events/limits.h"
#include "events/modifiers.h"
#include "events/resolve.h"
#include "events/tracefs.h"

static void encoding_clear(void *data)
{
    EventEncoding *encoding = data;
    g_clear_pointer(&encoding->cpus, g_array_unref);
}

EventSpec *event_spec_new(const char *name)
{
    EventSpec *spec = g_new(EventSpec, 1);
    *spec = (EventSpec){.name = g_strdup(name), .group_size = 1, .scale = 1};
    spec->encodings = g_array_new(FALSE, FALSE, sizeof(EventEncoding));
    g_array_set_clear_func(spec->encodings, encoding_clear);
    return spec;
}

void event_spec_free(EventSpec *spec)
{
    g_free(spec->name);
    g_array_unref(spec->encodings);
    g_free(spec->tracepoint);
    g_free(spec->filter);
    g_free(spec->unit);
    g_free(spec);
}

GPtrArray *event_specs_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)event_spec_free);
}

/* Binds the events from `first` on into one group. */
static bool form_group(GPtrArray *specs, guint first, const char *modifiers, GError **error)
{
    for (guint i = first; i < specs->len; i++) {
        EventSpec *spec = g_ptr_array_index(specs, i);
        spec->group_size = i == first ? specs->len - first : 0;
        if (i != first)
            spec->attr.pinned = spec->attr.exclusive = false;
        if (!modifiers_apply(spec, modifiers, error))
            return false;
    }
    return true;
}

static bool add_group(GPtrArray *specs, const GroupSyntax *group, const char *text, GError **error)
{
    guint first = specs->len;
    for (guint i = 0; i < group->events->len; i++) {
        if (!resolve_event(specs, &g_array_index(group->events, EventSyntax, i), error))
            return false;
    }
    if (!group->has_braces || form_group(specs, first, group->modifiers, error))
        return true;
    g_prefix_error(error, "bad event '%s': ", text);
    return false;
}

bool event_specs_parse(GPtrArray *specs, const char *text, GError **error)
{
    g_autoptr(GArray) groups = grammar_parse(text, error);
    guint first = specs->len;
    for (guint i = 0; groups && i < groups->len; i++) {
        if (!add_group(specs, &g_array_index(groups, GroupSyntax, i), text, error)) {
            g_ptr_array_set_size(specs, (int)first);
            return false;
        }
    }
    return groups != NULL;
}

bool event_specs_add_filter(GPtrArray *specs, guint first, const char *filter, GError **error)
{
    for (guint i = first; i < specs->len; i++) {
        EventSpec *spec = g_ptr_array_index(specs, i);
        if (event_spec_encoding(spec, 0)->type != PERF_TYPE_TRACEPOINT)
            return error_set(error,
                             "only a tracepoint takes a filter, and %s is not one; give it "
                             "an -e of its own",
                             spec->name);
        g_autofree char *earlier = spec->filter;
        spec->filter =
            earlier ? g_strdup_printf("(%s) && (%s)", earlier, filter) : g_strdup(filter);
    }
    return true;
}

GHashTable *event_specs_formats(const GPtrArray *specs, const char *root)
{
    GHashTable *formats = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (guint i = 0; i < specs->len; i++) {
        char *tracepoint = event_spec_at(specs, i)->tracepoint;
        if (tracepoint)
            g_hash_table_insert(formats, tracepoint, tracefs_format(root, tracepoint));
    }
    return formats;
}

GBytes *event_specs_tracing_data(const GPtrArray *specs)
{
    bool has_tracepoints = false;
    for (guint i = 0; i < specs->len; i++)
        has_tracepoints |= event_spec_at(specs, i)->tracepoint != NULL;
    g_autoptr(Tracefs) tracefs = has_tracepoints ? tracefs_open(NULL) : NULL;
    g_autoptr(GHashTable) formats = tracefs ? event_specs_formats(specs, tracefs->root) : NULL;
    return formats ? tracefs_tracing_data(tracefs->root, formats) : NULL;
}

uint64_t *event_encoding_field(EventEncoding *encoding, const char *name)
{
    if (g_str_equal(name, "config"))
        return &encoding->config;
    if (g_str_equal(name, "config1"))
        return &encoding->config1;
    return g_str_equal(name, "config2") ? &encoding->config2 : NULL;
}

const EventEncoding *event_spec_encoding_on(const EventSpec *spec, int cpu)
{
    for (guint i = 0; i < spec->encodings->len; i++) {
        const EventEncoding *encoding = event_spec_encoding(spec, i);
        if (!encoding->cpus || limits_has_cpu(encoding->cpus, cpu))
            return encoding;
    }
    return NULL;
}

struct perf_event_attr event_spec_attr(const EventSpec *spec, const EventEncoding *encoding)
{
    struct perf_event_attr attr = spec->attr;
    attr.type = encoding->type;
    attr.config = encoding->config;
    attr.config1 = encoding->config1;
    attr.config2 = encoding->config2;
    return attr;
}

char *event_name_in_user_mode(const EventSpec *spec)
{
    if (event_spec_encoding(spec, 0)->type == PERF_TYPE_TRACEPOINT)
        return g_strdup(spec->name);
    const char *last = spec->name + strlen(spec->name);
    while (last > spec->name && !strchr("/:", last[-1]))
        last--;
    bool has_modifiers = last > spec->name && (!*last || modifiers_are_valid(last));
    return g_strconcat(spec->name, has_modifiers ? "u" : ":u", NULL);
}

bool event_fires_only_in_kernel(const EventSpec *spec)
{
    const EventEncoding *encoding = event_spec_encoding(spec, 0);
    if (spec->tracepoint)
        return !tracefs_fires_in_user_mode(spec->tracepoint);
    return encoding->type == PERF_TYPE_SOFTWARE &&
           (encoding->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
            encoding->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
            encoding->config == PERF_COUNT_SW_CGROUP_SWITCHES);
}

bool event_is_timer(const EventSpec *spec)
{
    const EventEncoding *encoding = event_spec_encoding(spec, 0);
    return encoding->type == GENERIC_TYPE_TIME && encoding->config == GENERIC_TIME_TIMER;
}
