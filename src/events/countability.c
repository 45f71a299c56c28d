#include "events/countability.h"

#include "events/generic.h"
#include "events/open.h"
#include "events/spec.h"
#include "events/tracefs.h"

#include <errno.h>

/* The errno, or 0. The event is never enabled. */
static int try_opening(const EventSpec *spec, const EventEncoding *encoding, bool user_mode,
                       GError **error)
{
    struct perf_event_attr attr = event_spec_attr(spec, encoding);
    attr.disabled = true;
    attr.exclude_kernel = attr.exclude_hv = user_mode;
    bool has_cpus = spec->per_cpu_only && encoding->cpus && encoding->cpus->len;
    EventSite site =
        has_cpus ? event_site(-1, g_array_index(encoding->cpus, int, 0)) : event_site(0, -1);
    return event_try(&attr, spec->name, site, error);
}

/* An event that stands for its whole PMU may be invalid on its own, as some need a group. */
static Countability probe_encoding(const EventSpec *spec, const EventEncoding *encoding,
                                   bool stands_for_pmu, Diagnostics *diagnostics)
{
    if (encoding->type == GENERIC_TYPE_TIME)
        return COUNTABLE;
    g_autoptr(GError) error = NULL;
    int cause = try_opening(spec, encoding, false, &error);
    if (event_is_refusal(cause) && !event_fires_only_in_kernel(spec)) {
        g_autoptr(GError) second = NULL;
        int in_user_mode = try_opening(spec, encoding, true, &second);
        /* Some PMUs cannot tell the modes apart, which leaves the refusal as the answer. */
        if (in_user_mode != EINVAL || !stands_for_pmu) {
            cause = in_user_mode;
            g_clear_error(&error);
            error = g_steal_pointer(&second);
        }
    }
    if (!event_is_refusal(cause))
        return !cause || (cause == EINVAL && stands_for_pmu) ? COUNTABLE : NOT_SUPPORTED;
    diagnostics_add(diagnostics, "%s", error->message);
    return NOT_PERMITTED;
}

static Countability probe(const char *name, bool stands_for_pmu, Diagnostics *diagnostics)
{
    g_autoptr(GPtrArray) specs = event_specs_new();
    if (!event_specs_parse(specs, name, NULL))
        return NOT_SUPPORTED;
    const EventSpec *spec = event_spec_at(specs, 0);
    Countability found = NOT_SUPPORTED;
    for (guint i = 0; i < spec->encodings->len && found == NOT_SUPPORTED; i++)
        found = probe_encoding(spec, event_spec_encoding(spec, i), stands_for_pmu, diagnostics);
    return found;
}

/* The name of the event to open in this one's place. Closing a tracepoint takes the kernel tens of
 * milliseconds, so a software event that needs the same rights stands in for it. */
static char *stand_in(const CatalogueEntry *entry)
{
    if (entry->kind == EVENT_KIND_TRACEPOINT)
        return g_strdup(tracefs_fires_in_user_mode(entry->name) ? "dummy" : "context-switches");
    if (entry->kind == EVENT_KIND_PMU)
        return g_strconcat(entry->pmu, "//", NULL);
    return g_strdup(entry->name);
}

void countability_probe(GPtrArray *entries, Diagnostics *diagnostics)
{
    /* From a PMU's or a stand-in's name to the entry that was probed for it. */
    g_autoptr(GHashTable) probed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < entries->len; i++) {
        CatalogueEntry *entry = g_ptr_array_index(entries, i);
        g_autofree char *name = stand_in(entry);
        const char *key = entry->kind == EVENT_KIND_MODEL ? entry->pmu : name;
        const CatalogueEntry *same = g_hash_table_lookup(probed, key);
        entry->countability =
            same ? same->countability : probe(name, entry->pmu != NULL, diagnostics);
        if (!same)
            g_hash_table_insert(probed, g_strdup(key), entry);
    }
}
