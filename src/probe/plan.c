#include "probe/plan.h"

#include "base/error.h"
#include "probe/markers.h"
#include "probe/names.h"
#include "probe/viewpoint.h"

#include <errno.h>
#include <inttypes.h>

/* How one of the request's arguments fared over the sites. */
typedef struct {
    guint found;
    guint missed;
    GError *cause; /* Of the first miss. */
} Tally;

typedef struct {
    Binary *binary;
    const ProbeRequest *request;
    Diagnostics *diagnostics;
    GArray *tallies;    /* Of Tally, by argument. */
    GHashTable *taken;  /* Names of events. */
    GHashTable *probes; /* From a target's name to its first event. */
} Planner;

static void clear_tally(void *tally)
{
    g_clear_error(&((Tally *)tally)->cause);
}

static void free_definition(void *data)
{
    Definition *definition = data;
    g_free(definition->group);
    g_free(definition->event);
    g_free(definition->place);
    g_free(definition->function);
    g_free(definition->description);
    g_free(definition->probe);
    g_clear_pointer(&definition->fetches, g_ptr_array_unref);
    g_free(definition);
}

static bool needs_result(const ProbeArgument *argument)
{
    return argument->kind != ARGUMENT_VARIABLE && strstr(argument->base, "$retval");
}

/* Of a latency's two events, the return has the result and the entry has the rest. */
static bool belongs(const Planner *planner, const ProbeTarget *target,
                    const ProbeArgument *argument)
{
    return target->relay != RELAY_JUMP &&
           (planner->request->place.moment != MOMENT_LATENCY ||
            needs_result(argument) == (target->vantage != VANTAGE_SITE));
}

static bool can_fetch(const Planner *planner, const ProbeTarget *target, ProbeArgument *argument,
                      GError **error)
{
    if (target->is_tail_call && needs_result(argument))
        return error_set(error,
                         "%s ends by jumping to another function, so its result is not known "
                         "there; probe the return of that one, or build with "
                         "-fno-optimize-sibling-calls",
                         target->name);
    g_autoptr(GPtrArray) alone = g_ptr_array_new();
    g_ptr_array_add(alone, argument);
    g_autoptr(GPtrArray) fetches =
        fetches_plan(planner->binary, &target->site, target->vantage, alone, error);
    return fetches;
}

/* gcc names a function whose signature it has changed, and clang marks it. Neither says whether the
 * result is among what it took out. */
static bool may_lack_result(Binary *binary, const Site *site)
{
    const BinarySymbol *symbol = binary_function_at(binary, site->address);
    if (symbol && strstr(symbol->name, ".isra"))
        return true;
    Dwarf_Die *function = viewpoint_make(binary, site).function;
    return function && die_number(function, DW_AT_calling_convention, 0) == DW_CC_nocall;
}

/* A marker's values come first, each as a raw fetch. `made` owns them. */
static void add_marker_values(const Planner *planner, const ProbeTarget *target, GPtrArray *made)
{
    const GPtrArray *asked = planner->request->arguments;
    for (unsigned number = 1; number <= marker_value_count(&target->site); number++) {
        bool is_asked = false;
        for (guint i = 0; i < asked->len; i++)
            is_asked |= marker_value_number(asked->pdata[i]) == number;
        g_autoptr(GError) cause = NULL;
        ProbeArgument *value =
            is_asked ? NULL : marker_value(planner->binary, &target->site, number, NULL, &cause);
        if (value)
            g_ptr_array_add(made, value);
        else if (cause)
            diagnostics_add_lasting(planner->diagnostics, "%s: left out %s", target->name,
                                    cause->message);
    }
}

static GPtrArray *plan_fetches(Planner *planner, const ProbeTarget *target, GError **error)
{
    g_autoptr(GPtrArray) made = g_ptr_array_new_with_free_func((GDestroyNotify)probe_argument_free);
    if (target->provider)
        add_marker_values(planner, target, made);
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();
    g_ptr_array_extend(arguments, made, NULL, NULL);
    for (guint i = 0; i < planner->request->arguments->len; i++) {
        ProbeArgument *argument = planner->request->arguments->pdata[i];
        Tally *tally = &g_array_index(planner->tallies, Tally, i);
        GError **cause = tally->cause ? NULL : &tally->cause;
        unsigned number = target->provider ? marker_value_number(argument) : 0;
        if (!belongs(planner, target, argument))
            continue;
        if (number &&
            (argument = marker_value(planner->binary, &target->site, number, argument, cause)))
            g_ptr_array_add(made, argument);
        bool is_found = argument && can_fetch(planner, target, argument, cause);
        if (is_found)
            g_ptr_array_add(arguments, argument);
        if (is_found && needs_result(argument) && may_lack_result(planner->binary, &target->site))
            diagnostics_add_lasting(planner->diagnostics,
                                    "$retval of %s may be meaningless: the compiler has changed "
                                    "its signature, and drops a result that no caller uses",
                                    target->name);
        tally->found += is_found;
        tally->missed += !is_found;
    }
    return fetches_plan(planner->binary, &target->site, target->vantage, arguments, error);
}

/* A value that some site has is worth the probe; the others go without the field. */
static bool check_tallies(const Planner *planner, GError **error)
{
    for (guint i = 0; i < planner->tallies->len; i++) {
        const Tally *tally = &g_array_index(planner->tallies, Tally, i);
        if (tally->missed && !tally->found)
            return error_set(error, "%s", tally->cause->message);
    }
    for (guint i = 0; i < planner->tallies->len; i++) {
        const Tally *tally = &g_array_index(planner->tallies, Tally, i);
        const ProbeArgument *argument = planner->request->arguments->pdata[i];
        if (tally->missed)
            diagnostics_add_lasting(
                planner->diagnostics, "hits at %u of the %u sites go without %s: %s", tally->missed,
                tally->missed + tally->found, argument->text, tally->cause->message);
    }
    return true;
}

static char *describe(const Planner *planner, const ProbeTarget *target)
{
    const Site *site = &target->site;
    const ProbePlace *place = &planner->request->place;
    if (target->provider)
        return g_strdup_printf("%%%s:%s", target->provider, target->name);
    GString *text = g_string_new(site->function ? site->function : target->name);
    uint32_t first = site->declaration_line;
    if (target->vantage != VANTAGE_SITE)
        g_string_append(text, "%return");
    else if (place->kind == PLACE_FUNCTION && place->offset)
        g_string_append_printf(text, "+%" PRIu64, place->offset);
    else if (place->kind != PLACE_FUNCTION && first && site->line > first)
        g_string_append_printf(text, ":%u", site->line - first);
    if (site->file) {
        g_autofree char *file = g_path_get_basename(site->file);
        g_string_append_printf(text, "@%s", file);
    }
    return g_string_free(text, FALSE);
}

static char *name_group(const Planner *planner, const ProbeTarget *target)
{
    if (planner->request->group)
        return g_strdup(planner->request->group);
    if (!target->provider)
        return names_group(planner->binary);
    g_autofree char *group =
        g_strdup_printf("sdt_%.*s", PROBE_EVENT_NAME_LIMIT - (int)strlen("sdt_"), target->provider);
    return names_make_legal(group);
}

static void name_event(Planner *planner, const ProbeTarget *target, Definition *definition)
{
    const char *given = planner->request->event;
    g_autofree char *stem = names_make_legal(given ? given : target->name);
    bool is_marked =
        definition->is_return && (!given || planner->request->place.moment == MOMENT_LATENCY);
    definition->group = name_group(planner, target);
    definition->event = names_claim(planner->taken, stem,
                                    target->relay == RELAY_JUMP ? "__jump"
                                    : is_marked                 ? "__return"
                                                                : "");
    char *key = g_strconcat(definition->group, ":", given ? given : target->name, NULL);
    const char *first = g_hash_table_lookup(planner->probes, key);
    definition->probe = g_strdup(first ? first : definition->event);
    g_hash_table_insert(planner->probes, key, definition->probe);
}

static bool define(Planner *planner, const ProbeTarget *target, GPtrArray *definitions,
                   GError **error)
{
    const Site *site = &target->site;
    g_autofree char *place = binary_spell_code(planner->binary, site->address, error);
    GPtrArray *fetches = place ? plan_fetches(planner, target, error) : NULL;
    if (!fetches)
        return false;
    Definition *definition = g_new(Definition, 1);
    *definition = (Definition){
        .is_user = planner->binary->kind == BINARY_USER,
        .is_kernel_return = target->vantage == VANTAGE_CALLER,
        .is_return = target->vantage != VANTAGE_SITE,
        .is_tail_call = target->is_tail_call,
        .relay = target->relay,
        .place = site->semaphore_offset
                     ? g_strdup_printf("%s(0x%" PRIx64 ")", place, site->semaphore_offset)
                     : g_steal_pointer(&place),
        .function = g_strdup(target->name),
        .description = describe(planner, target),
        .fetches = fetches,
    };
    name_event(planner, target, definition);
    g_ptr_array_add(definitions, definition);
    return true;
}

/* Code that the kernel has discarded is passed over, unless there is no other. */
static bool define_all(Planner *planner, const GArray *targets, GPtrArray *definitions,
                       GError **error)
{
    for (guint i = 0; i < targets->len; i++) {
        const ProbeTarget *target = &g_array_index(targets, ProbeTarget, i);
        g_autoptr(GError) cause = NULL;
        if (define(planner, target, definitions, &cause))
            continue;
        if (cause->code != ENOENT || (i + 1 == targets->len && !definitions->len))
            return error_set(error, "cannot probe %s: %s", target->name, cause->message);
    }
    return check_tallies(planner, error);
}

static GPtrArray *plan(Binary *binary, const ProbeRequest *request, bool may_relay,
                       Diagnostics *diagnostics, GError **error)
{
    g_autoptr(GArray) targets =
        targets_find(binary, &request->place, may_relay, diagnostics, error);
    if (!targets)
        return NULL;
    g_autoptr(GArray) tallies = g_array_new(FALSE, TRUE, sizeof(Tally));
    g_autoptr(GHashTable) taken = names_taken_new();
    g_autoptr(GHashTable) probes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) definitions = g_ptr_array_new_with_free_func(free_definition);
    g_array_set_clear_func(g_array_set_size(tallies, request->arguments->len), clear_tally);
    Planner planner = {binary, request, diagnostics, tallies, taken, probes};
    return define_all(&planner, targets, definitions, error) ? g_steal_pointer(&definitions) : NULL;
}

GPtrArray *probe_plan(Binary *binary, const ProbeRequest *request, Diagnostics *diagnostics,
                      GError **error)
{
    return plan(binary, request, false, diagnostics, error);
}

GPtrArray *probe_plan_relayed(Binary *binary, const ProbeRequest *request, Diagnostics *diagnostics,
                              GError **error)
{
    /* A function's variables are gone once it has jumped. */
    bool may_relay = true;
    for (guint i = 0; request->place.moment == MOMENT_RETURN && i < request->arguments->len; i++) {
        const ProbeArgument *argument = request->arguments->pdata[i];
        may_relay &= argument->kind == ARGUMENT_RESULT || argument->kind == ARGUMENT_RAW;
    }
    return plan(binary, request, may_relay, diagnostics, error);
}

char *definition_line(const Definition *definition)
{
    GString *line = g_string_new(NULL);
    g_string_printf(line, "%c:%s/%s %s", definition->is_kernel_return ? 'r' : 'p',
                    definition->group, definition->event, definition->place);
    for (guint i = 0; i < definition->fetches->len; i++) {
        const Fetch *fetch = definition->fetches->pdata[i];
        g_string_append_printf(line, " %s=%s", fetch->name, fetch->instruction);
    }
    return g_string_free(line, FALSE);
}
