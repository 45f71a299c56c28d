#include "probe/batch.h"

#include "base/error.h"
#include "probe/names.h"

typedef struct {
    Batch *batch;
    const ProbeRequest *request;
    guint first; /* The number of the probe's first definition. */
} Planning;

void batch_init(Batch *batch)
{
    batch->definitions = g_ptr_array_new();
    batch->summaries = summaries_new();
    batch->plans = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    batch->taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

void batch_clear(Batch *batch)
{
    g_ptr_array_unref(batch->definitions);
    g_array_unref(batch->summaries);
    g_ptr_array_unref(batch->plans);
    g_hash_table_unref(batch->taken);
}

static bool claim(Batch *batch, const char *group, const char *event)
{
    return g_hash_table_add(batch->taken, g_strconcat(group, ":", event, NULL));
}

void batch_reserve_names(Batch *batch, const GPtrArray *existing, const GPtrArray *leaving)
{
    for (guint i = 0; existing && i < existing->len; i++) {
        const Registered *probe = g_ptr_array_index(existing, i);
        claim(batch, probe->group, probe->event);
    }
    for (guint i = 0; leaving && i < leaving->len; i++) {
        const Registered *probe = g_ptr_array_index(leaving, i);
        g_autofree char *name = g_strconcat(probe->group, ":", probe->event, NULL);
        g_hash_table_remove(batch->taken, name);
    }
}

static bool is_planned(const Batch *batch, const Definition *definition)
{
    for (guint i = 0; i < batch->definitions->len; i++) {
        const Definition *earlier = g_ptr_array_index(batch->definitions, i);
        if (g_str_equal(earlier->group, definition->group) &&
            g_str_equal(earlier->event, definition->event))
            return true;
    }
    return false;
}

/* The event's name, or the first free one with a suffix. Free it with g_free. */
static char *claim_name(Batch *batch, GHashTable *tried, const Definition *definition,
                        bool may_differ, GError **error)
{
    if (claim(batch, definition->group, definition->event))
        return g_strdup(definition->event);
    /* Two places in one function, asked for together, are no mistake. */
    if (!may_differ && !is_planned(batch, definition)) {
        error_format(error, 0,
                     "the event %s:%s already exists; delete it with -d, name this one as in "
                     "NAME=PLACE, or add it anyway with -f",
                     definition->group, definition->event);
        return NULL;
    }
    char *name = NULL;
    do {
        g_free(name);
        name = names_claim(tried, definition->probe, "");
    } while (!claim(batch, definition->group, name));
    return name;
}

/* Definitions that share a name are sites of one event, and go on sharing one. */
static bool name_events(Batch *batch, const GPtrArray *plan, bool force, GError **error)
{
    g_autoptr(GHashTable) tried = names_taken_new();
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (guint i = 0; i < plan->len; i++) {
        Definition *definition = g_ptr_array_index(plan, i);
        char *name = g_hash_table_lookup(names, definition->event);
        if (!name) {
            bool is_further_site = !g_str_equal(definition->event, definition->probe);
            name = claim_name(batch, tried, definition, force || is_further_site, error);
            if (!name)
                return false;
            g_hash_table_insert(names, g_strdup(definition->event), name);
        }
        g_free(definition->event);
        definition->event = g_strdup(name);
    }
    return true;
}

static bool plan_in(Binary *binary, void *data, GError **error)
{
    const Planning *planning = data;
    Batch *batch = planning->batch;
    if (batch->must_be_live && !binary_check_running(binary, error))
        return false;
    GPtrArray *plan = probe_plan(binary, planning->request, batch->diagnostics, error);
    if (!plan)
        return false;
    g_ptr_array_add(batch->plans, plan);
    guint earlier = batch->definitions->len - planning->first;
    if (batch->site_limit && earlier + plan->len > batch->site_limit)
        return error_set(error, "'%s' has more than %u sites; narrow it, or raise --max-probes",
                         planning->request->text, batch->site_limit);
    /* Several modules may have a function of one name. */
    if (!name_events(batch, plan, batch->force || earlier, error))
        return false;
    for (guint i = 0; i < plan->len; i++) {
        ProbeSummary summary = summary_of_definition(plan->pdata[i], binary);
        g_array_append_val(batch->summaries, summary);
        g_ptr_array_add(batch->definitions, plan->pdata[i]);
    }
    return true;
}

bool batch_plan(Batch *batch, Binaries *binaries, BinaryName name, const ProbeRequest *request,
                GError **error)
{
    if (request->place.kind == PLACE_MARKER && !name.program)
        return error_set(error, "a marker lies in a program or library; name that with -x");
    Planning planning = {batch, request, batch->definitions->len};
    return binaries_visit(binaries, name, &request->place, plan_in, &planning, error);
}
