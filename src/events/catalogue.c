#include "events/catalogue.h"

#include "base/nearest.h"
#include "events/cpu_model.h"
#include "events/generic.h"
#include "events/pmu.h"
#include "events/tracefs.h"

typedef struct {
    GPtrArray *entries;
    unsigned kinds;
    GHashTable *model_names; /* The boxes of an uncore PMU all have the same events. */
} Reading;

static void entry_free(void *data)
{
    CatalogueEntry *entry = data;
    g_free(entry->name);
    g_free(entry->alias);
    g_free(entry->description);
    g_free(entry->pmu);
    g_free(entry->encoding);
    g_free(entry->unit);
    g_free(entry);
}

static CatalogueEntry *add_entry(Reading *reading, EventKind kind, const char *name)
{
    CatalogueEntry *entry = g_new(CatalogueEntry, 1);
    *entry = (CatalogueEntry){.kind = kind, .name = g_strdup(name)};
    g_ptr_array_add(reading->entries, entry);
    return entry;
}

static bool wants(const Reading *reading, EventKind kind)
{
    return reading->kinds & (1u << kind);
}

static void add_generic(const GenericEvent *event, void *reading)
{
    EventKind kind = event->type == PERF_TYPE_HARDWARE   ? EVENT_KIND_HARDWARE
                     : event->type == PERF_TYPE_HW_CACHE ? EVENT_KIND_CACHE
                                                         : EVENT_KIND_SOFTWARE;
    if (!wants(reading, kind))
        return;
    CatalogueEntry *entry = add_entry(reading, kind, event->name);
    entry->alias = g_strdup(event->alias);
    entry->description = g_strdup(event->description);
}

static void add_aliases(Reading *reading, const Pmu *pmu)
{
    g_auto(GStrv) names = pmu_alias_names(pmu);
    for (char **name = names; *name; name++) {
        g_auto(PmuAlias) alias = {0};
        if (!pmu_read_alias(pmu, *name, &alias))
            continue;
        CatalogueEntry *entry = add_entry(reading, EVENT_KIND_PMU, *name);
        entry->alias = g_strdup_printf("%s/%s/", pmu->name, *name);
        entry->pmu = g_strdup(pmu->name);
        entry->encoding = g_strdup_printf("%s/%s/", pmu->name, alias.terms);
        entry->unit = alias.unit ? g_strdup_printf("%g%s", alias.scale, alias.unit) : NULL;
    }
}

static void add_pmus(Reading *reading)
{
    g_autoptr(GPtrArray) pmus = pmus_read();
    for (guint i = 0; i < pmus->len; i++)
        add_aliases(reading, g_ptr_array_index(pmus, i));
}

static void add_model_event(const char *pmu, const char *name, const char *description, void *data)
{
    Reading *reading = data;
    if (g_hash_table_contains(reading->model_names, name))
        return;
    CatalogueEntry *entry = add_entry(reading, EVENT_KIND_MODEL, name);
    entry->pmu = g_strdup(pmu);
    entry->description = g_strdup(description);
    g_hash_table_add(reading->model_names, entry->name);
}

static void add_model(Reading *reading, Diagnostics *diagnostics)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CpuModel) model = cpu_model_new(&error);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    reading->model_names = names;
    if (model)
        cpu_model_each(model, add_model_event, reading);
    if (!model)
        diagnostics_add(diagnostics, "the CPU's own events are left out: %s", error->message);
    else if (!g_hash_table_size(names))
        diagnostics_add(diagnostics, "libpfm4 has no names for this CPU's own events; a newer "
                                     "one may, and raw events such as r003c need none");
}

static void add_tracepoints(Reading *reading, Diagnostics *diagnostics)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Tracefs) tracefs = tracefs_open(&error);
    if (!tracefs) {
        diagnostics_add(diagnostics, "%s", error->message);
        return;
    }
    g_autoptr(GPtrArray) names = tracefs_match(tracefs->root, "*", "*");
    for (guint i = 0; i < names->len; i++)
        add_entry(reading, EVENT_KIND_TRACEPOINT, g_ptr_array_index(names, i));
}

GPtrArray *catalogue_read(unsigned kinds, Diagnostics *diagnostics)
{
    Reading reading = {g_ptr_array_new_with_free_func(entry_free), kinds};
    generic_each(add_generic, &reading);
    if (wants(&reading, EVENT_KIND_PMU))
        add_pmus(&reading);
    if (wants(&reading, EVENT_KIND_MODEL))
        add_model(&reading, diagnostics);
    if (wants(&reading, EVENT_KIND_TRACEPOINT))
        add_tracepoints(&reading, diagnostics);
    return reading.entries;
}

char *catalogue_nearest(const char *name)
{
    g_autoptr(GPtrArray) entries = catalogue_read(EVENT_KINDS_ALL, NULL);
    Nearest nearest = {.wanted = name};
    for (guint i = 0; i < entries->len; i++) {
        const CatalogueEntry *entry = g_ptr_array_index(entries, i);
        nearest_offer(&nearest, entry->name, entry->name);
        if (entry->alias)
            nearest_offer(&nearest, entry->alias, entry->alias);
        if (entry->kind == EVENT_KIND_TRACEPOINT)
            nearest_offer(&nearest, strchr(entry->name, ':') + 1, entry->name);
    }
    return nearest.best;
}
