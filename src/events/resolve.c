#include "events/resolve.h"

#include "base/error.h"
#include "events/generic.h"
#include "events/modifiers.h"
#include "events/tracefs.h"

#include <linux/hw_breakpoint.h>

static void encoding_clear(void *data)
{
    EventEncoding *encoding = data;
    g_clear_pointer(&encoding->cpus, g_array_unref);
}

static EventSpec *add_spec(GPtrArray *specs, const char *name)
{
    EventSpec *spec = g_new(EventSpec, 1);
    *spec = (EventSpec){.name = g_strdup(name), .group_size = 1, .scale = 1};
    spec->encodings = g_array_new(FALSE, FALSE, sizeof(EventEncoding));
    g_array_set_clear_func(spec->encodings, encoding_clear);
    g_ptr_array_add(specs, spec);
    return spec;
}

static bool finish(EventSpec *spec, const EventSyntax *syntax, const char *modifiers,
                   GError **error)
{
    for (guint i = 0; syntax->terms && i < syntax->terms->len; i++) {
        if (!terms_apply(spec, &g_array_index(syntax->terms, Term, i), error))
            return false;
    }
    return modifiers_apply(spec, modifiers ? modifiers : "", error) &&
           modifiers_apply(spec, syntax->modifiers, error);
}

static bool resolve_breakpoint(GPtrArray *specs, const EventSyntax *syntax, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(syntax->head, ":", 4);
    g_auto(GStrv) place = g_strsplit(parts[1], "/", 2);
    EventSpec *spec = add_spec(specs, syntax->text);
    const char *access = parts[2] && !parts[2][strspn(parts[2], "rwx")] ? parts[2] : NULL;
    const char *kinds = access ? access : "rw";
    spec->attr.bp_type = (strchr(kinds, 'r') ? HW_BREAKPOINT_R : 0) |
                         (strchr(kinds, 'w') ? HW_BREAKPOINT_W : 0) |
                         (strchr(kinds, 'x') ? HW_BREAKPOINT_X : 0);
    EventEncoding encoding = {.type = PERF_TYPE_BREAKPOINT,
                              .config2 = *kinds == 'x' ? sizeof(long) : 4};
    if (!place[0] || !grammar_number(place[0], 0, UINT64_MAX, &encoding.config1) ||
        (place[1] && !grammar_number(place[1], 1, UINT32_MAX, &encoding.config2)))
        return error_set(error, "a breakpoint looks like mem:0x404040/8:w");
    g_array_append_val(spec->encodings, encoding);
    return finish(spec, syntax, parts[access ? 3 : 2], error);
}

static bool resolve_tracepoints(GPtrArray *specs, const EventSyntax *syntax, char **parts,
                                GError **error)
{
    g_autofree char *root = tracefs_root(error);
    if (!root)
        return false;
    g_autoptr(GPtrArray) matches = tracefs_match(root, parts[0], parts[1]);
    const char *suffix = syntax->text + strlen(parts[0]) + 1 + strlen(parts[1]);
    for (guint i = 0; i < matches->len; i++) {
        g_autofree char *name = g_strconcat(matches->pdata[i], suffix, NULL);
        EventSpec *spec = add_spec(specs, name);
        spec->tracepoint = g_strdup(matches->pdata[i]);
        EventEncoding encoding = {.type = PERF_TYPE_TRACEPOINT};
        if (!tracefs_id(root, spec->tracepoint, &encoding.config, error))
            return false;
        g_array_append_val(spec->encodings, encoding);
        if (!finish(spec, syntax, parts[2], error))
            return false;
    }
    return matches->len > 0 || error_set(error, "there is no such tracepoint");
}

static bool resolve(GPtrArray *specs, const EventSyntax *syntax, GError **error)
{
    if (g_str_has_prefix(syntax->head, "mem:"))
        return resolve_breakpoint(specs, syntax, error);
    g_auto(GStrv) parts = g_strsplit(syntax->head, ":", 3);
    EventEncoding encoding = {.type = PERF_TYPE_RAW};
    if (grammar_raw(parts[0], &encoding.config) ||
        generic_find(parts[0], &encoding.type, &encoding.config)) {
        EventSpec *spec = add_spec(specs, syntax->text);
        g_array_append_val(spec->encodings, encoding);
        return finish(spec, syntax, parts[1], error);
    }
    if (parts[1])
        return resolve_tracepoints(specs, syntax, parts, error);
    return error_set(error, "see 'sonde list'");
}

bool resolve_event(GPtrArray *specs, const EventSyntax *syntax, GError **error)
{
    bool found = resolve(specs, syntax, error);
    if (!found)
        g_prefix_error(error, "unknown event '%s': ", syntax->text);
    return found;
}
