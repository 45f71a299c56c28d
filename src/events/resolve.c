#include "events/resolve.h"

#include "base/error.h"
#include "base/nearest.h"
#include "events/catalogue.h"
#include "events/encode.h"
#include "events/modifiers.h"
#include "events/pmu.h"
#include "events/tracefs.h"

#include <linux/hw_breakpoint.h>

enum {
    USUAL_WATCH_LENGTH = 4,
#ifdef __aarch64__
    CODE_BREAKPOINT_LENGTH = 4,
#else
    CODE_BREAKPOINT_LENGTH = sizeof(long),
#endif
};

static bool add_modifiers(EventSpec *spec, const EventSyntax *syntax, const char *in_head,
                          GError **error)
{
    return modifiers_apply(spec, in_head ? in_head : "", error) &&
           modifiers_apply(spec, syntax->modifiers, error);
}

/* Adds an event that has this one encoding, with its terms and modifiers. */
static EventSpec *add_simple(GPtrArray *specs, const char *name, EventEncoding encoding,
                             const EventSyntax *syntax, const char *modifiers, GError **error)
{
    EventSpec *spec = event_spec_new(name);
    g_ptr_array_add(specs, spec);
    g_array_append_val(spec->encodings, encoding);
    g_auto(Encoder) encoder = {spec, syntax->terms};
    return encode_terms(&encoder, error) && add_modifiers(spec, syntax, modifiers, error) ? spec
                                                                                          : NULL;
}

/* mem:ADDRESS[/LENGTH][:ACCESS][:MODIFIERS] */
static bool add_breakpoint(GPtrArray *specs, const EventSyntax *syntax, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(syntax->head, ":", 4);
    g_auto(GStrv) place = g_strsplit(parts[1], "/", 2);
    bool has_access = parts[2] && (parts[3] || !modifiers_are_valid(parts[2]));
    const char *access = has_access ? parts[2] : "rw";
    bool is_code = g_str_equal(access, "x");
    EventEncoding encoding = {.type = PERF_TYPE_BREAKPOINT,
                              .config2 = is_code ? CODE_BREAKPOINT_LENGTH : USUAL_WATCH_LENGTH};
    if (!place[0] || !grammar_number(place[0], 0, UINT64_MAX, &encoding.config1) ||
        (place[1] && !grammar_number(place[1], 1, UINT32_MAX, &encoding.config2)))
        return error_set(error, "a breakpoint takes an address and a length, as in "
                                "mem:0x404040/8:w");
    if (!is_code && !g_strv_contains((const char *const[]){"r", "w", "rw", "wr", NULL}, access))
        return error_set(error, "a breakpoint's access is r, w, rw or x");
    EventSpec *spec =
        add_simple(specs, syntax->text, encoding, syntax, parts[has_access ? 3 : 2], error);
    if (spec)
        spec->attr.bp_type = (strchr(access, 'r') ? HW_BREAKPOINT_R : 0) |
                             (strchr(access, 'w') ? HW_BREAKPOINT_W : 0) |
                             (is_code ? HW_BREAKPOINT_X : 0);
    return spec != NULL;
}

/* SYSTEM:NAME[:MODIFIERS]. Adds nothing if there is no match, or no tracefs to look in. */
static bool add_tracepoints(GPtrArray *specs, const EventSyntax *syntax, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(syntax->head, ":", 3);
    g_autoptr(Tracefs) tracefs = parts[1] && *parts[1] ? tracefs_open(NULL) : NULL;
    if (!tracefs)
        return true;
    g_autoptr(GPtrArray) matches = tracefs_match(tracefs->root, parts[0], parts[1]);
    const char *suffix = syntax->text + strlen(parts[0]) + strlen(":") + strlen(parts[1]);
    for (guint i = 0; i < matches->len; i++) {
        const char *tracepoint = g_ptr_array_index(matches, i);
        EventEncoding encoding = {.type = PERF_TYPE_TRACEPOINT};
        if (!tracefs_id(tracefs->root, tracepoint, &encoding.config, error))
            return false;
        g_autofree char *name = g_strconcat(tracepoint, suffix, NULL);
        EventSpec *spec = add_simple(specs, name, encoding, syntax, parts[2], error);
        if (!spec)
            return false;
        spec->tracepoint = g_strdup(tracepoint);
    }
    return true;
}

/* NAME[:MODIFIERS], or PMU/TERMS/. Adds nothing if the name is unknown. */
static bool add_counter(GPtrArray *specs, const EventSyntax *syntax, GError **error)
{
    g_autoptr(EventSpec) spec = event_spec_new(syntax->text);
    g_auto(Encoder) encoder = {spec, syntax->terms};
    g_auto(GStrv) parts = g_strsplit(syntax->head, ":", 2);
    const char *modifiers = parts[1];
    bool valid = encode_generic(&encoder, parts[0], error);
    if (valid && !spec->encodings->len && syntax->terms)
        valid = encode_on_pmu(&encoder, parts[0], error);
    if (valid && !spec->encodings->len)
        valid = encode_alias(&encoder, parts[0], error);
    if (valid && !spec->encodings->len) {
        valid = encode_for_model(&encoder, syntax->head, error);
        modifiers = NULL;
    }
    if (!valid || !spec->encodings->len)
        return valid;
    if (!encode_terms(&encoder, error) || !add_modifiers(spec, syntax, modifiers, error))
        return false;
    g_ptr_array_add(specs, g_steal_pointer(&spec));
    return true;
}

/* Whether the first colon is followed by something that cannot be modifiers. */
static bool looks_like_tracepoint(const char *head)
{
    g_auto(GStrv) parts = g_strsplit(head, ":", 3);
    return parts[1] && *parts[1] && !modifiers_are_valid(parts[1]);
}

static bool add_events(GPtrArray *specs, const EventSyntax *syntax, GError **error)
{
    if (g_str_has_prefix(syntax->head, "mem:"))
        return add_breakpoint(specs, syntax, error);
    guint before = specs->len;
    bool tracepoints_first = looks_like_tracepoint(syntax->head);
    if (!(tracepoints_first ? add_tracepoints : add_counter)(specs, syntax, error))
        return false;
    return specs->len > before ||
           (tracepoints_first ? add_counter : add_tracepoints)(specs, syntax, error);
}

static char *nearest_pmu(const char *name)
{
    g_autoptr(GPtrArray) pmus = pmus_read();
    Nearest nearest = {.wanted = name};
    for (guint i = 0; i < pmus->len; i++) {
        const Pmu *pmu = g_ptr_array_index(pmus, i);
        nearest_offer(&nearest, pmu->name, pmu->name);
    }
    return nearest.best;
}

static bool has_own_terms(const EventSyntax *syntax)
{
    for (guint i = 0; syntax->terms && i < syntax->terms->len; i++) {
        if (!terms_is_common(g_array_index(syntax->terms, Term, i).name))
            return true;
    }
    return false;
}

static bool refuse_unknown(const EventSyntax *syntax, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Tracefs) tracefs = looks_like_tracepoint(syntax->head) ? tracefs_open(&cause) : NULL;
    if (cause)
        return error_set(error, "cannot look up the event '%s': %s", syntax->text, cause->message);
    g_autofree char *pmu = has_own_terms(syntax) ? nearest_pmu(syntax->head) : NULL;
    if (pmu)
        return error_set(error, "unknown event '%s': there is no PMU '%s'; the nearest is '%s'",
                         syntax->text, syntax->head, pmu);
    g_autofree char *name = g_strdup(syntax->head);
    char *colon = strrchr(name, ':');
    if (colon && modifiers_are_valid(colon + 1))
        *colon = '\0';
    g_autofree char *nearest = catalogue_nearest(name);
    if (!tracefs)
        cpu_model_check(&cause);
    return error_set(error, "unknown event '%s'; the nearest is '%s', and %s%s", syntax->text,
                     nearest, cause ? "the CPU's own are missing: " : "'sonde list' shows them all",
                     cause ? cause->message : "");
}

bool resolve_event(GPtrArray *specs, const EventSyntax *syntax, GError **error)
{
    guint before = specs->len;
    if (add_events(specs, syntax, error))
        return specs->len > before || (error && refuse_unknown(syntax, error));
    g_prefix_error(error, "bad event '%s': ", syntax->text);
    return false;
}
