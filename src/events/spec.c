#include "events/spec.h"

#include "base/error.h"
#include "events/limits.h"
#include "perfdata/attr.h"

static void encoding_clear(void *data)
{
    EventEncoding *encoding = data;
    g_clear_pointer(&encoding->cpus, g_array_unref);
}

static void spec_free(void *data)
{
    EventSpec *spec = data;
    g_free(spec->name);
    g_array_unref(spec->encodings);
    g_free(spec->filter);
    g_free(spec->unit);
    g_free(spec);
}

GPtrArray *event_specs_new(void)
{
    return g_ptr_array_new_with_free_func(spec_free);
}

static bool find_generic(const char *name, EventEncoding *encoding)
{
    for (uint32_t type = PERF_TYPE_HARDWARE; type <= PERF_TYPE_SOFTWARE; type++) {
        for (uint64_t config = 0; config < PERF_COUNT_SW_MAX; config++) {
            g_autofree char *known =
                attr_name(&(struct perf_event_attr){.type = type, .config = config});
            *encoding = (EventEncoding){.type = type, .config = config};
            if (g_str_equal(name, known))
                return true;
        }
    }
    return false;
}

bool event_specs_parse(GPtrArray *specs, const char *text, GError **error)
{
    g_auto(GStrv) names = g_strsplit(text, ",", 0);
    for (char **name = names; *name; name++) {
        EventEncoding encoding;
        if (!find_generic(*name, &encoding))
            return error_set(error, "unknown event '%s'", *name);
        EventSpec *spec = g_new(EventSpec, 1);
        *spec = (EventSpec){.name = g_strdup(*name), .group_size = 1, .scale = 1};
        spec->encodings = g_array_new(FALSE, FALSE, sizeof encoding);
        g_array_set_clear_func(spec->encodings, encoding_clear);
        g_array_append_val(spec->encodings, encoding);
        g_ptr_array_add(specs, spec);
    }
    return true;
}

bool event_specs_add_filter(GPtrArray *specs, guint first, const char *filter, GError **error)
{
    return error_set(error, "only a tracepoint takes a filter");
}

GBytes *event_specs_tracing_data(const GPtrArray *specs)
{
    return NULL;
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
    bool has_modifiers = strchr(spec->name, '/') || strchr(spec->name, ':');
    return g_strconcat(spec->name, has_modifiers ? "u" : ":u", NULL);
}

bool event_fires_only_in_kernel(const EventSpec *spec)
{
    const EventEncoding *encoding = event_spec_encoding(spec, 0);
    if (encoding->type == PERF_TYPE_TRACEPOINT)
        return !g_str_has_prefix(spec->name, "syscalls:") &&
               !g_str_has_prefix(spec->name, "probe_");
    return encoding->type == PERF_TYPE_SOFTWARE &&
           (encoding->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
            encoding->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
            encoding->config == PERF_COUNT_SW_CGROUP_SWITCHES);
}
