#include "probe/targets.h"

#include "base/error.h"
#include "object/demangle.h"
#include "probe/exits.h"
#include "probe/markers.h"

#include <inttypes.h>

typedef struct {
    Binary *binary;
    const ProbePlace *place;
    Diagnostics *diagnostics;
    Instructions *code; /* NULL in the kernel, and where the code cannot be followed. */
    GArray *targets;
    GHashTable *exits; /* The addresses of those among the targets. */
    bool is_glob;
    bool may_relay;
} Choice;

static void clear_target(void *target)
{
    g_clear_pointer(&((ProbeTarget *)target)->site.scopes, g_array_unref);
}

static GArray *targets_new(void)
{
    GArray *targets = g_array_new(FALSE, FALSE, sizeof(ProbeTarget));
    g_array_set_clear_func(targets, clear_target);
    return targets;
}

static Site copy_site(const Site *site, uint64_t address)
{
    Site copy = *site;
    copy.address = address;
    copy.scopes = site->scopes ? g_array_ref(site->scopes) : NULL;
    return copy;
}

static void add(Choice *choice, Site site, Vantage vantage, const char *name)
{
    g_array_append_val(choice->targets, ((ProbeTarget){site, vantage, .name = name}));
}

static bool settle_entry(const Choice *choice, const char *name, uint64_t *address, GError **error)
{
    *address = exits_settled_entry(choice->code, *address);
    if (!exits_loops_to(choice->code, *address))
        return true;
    if (choice->place->moment == MOMENT_LATENCY)
        return error_set(error, "it loops back to its first instruction, so a call cannot be told "
                                "from a round of the loop; time its caller instead");
    diagnostics_add_lasting(choice->diagnostics,
                            "%s loops back to its first instruction, so each round is a hit; to "
                            "count calls, probe its return",
                            name);
    return true;
}

static bool add_arrival(Choice *choice, const Site *site, const char *name, GError **error)
{
    uint64_t address = site->address;
    if (choice->code) {
        bool is_free = choice->place->kind == PLACE_ADDRESS || choice->place->offset;
        if (is_free && !instructions_check_boundary(choice->code, address, error))
            return false;
        if (site->is_entry && !is_free && !settle_entry(choice, name, &address, error))
            return false;
        if (!instructions_check(choice->code, address, error))
            return false;
    }
    add(choice, copy_site(site, address), VANTAGE_SITE, name);
    return true;
}

static void tell_of_tail_call(const Choice *choice, const FunctionExit *exit, const char *name)
{
    g_autofree char *plain = exit->callee ? demangle(exit->callee) : NULL;
    const char *callee = plain ? plain : exit->callee;
    diagnostics_add_lasting(choice->diagnostics,
                            "%s can end by jumping to %s. That jump counts as its return: it has "
                            "no $retval, and the time after it is left out. To see both, build "
                            "with -fno-optimize-sibling-calls",
                            name, callee ? callee : "another function");
}

/* One clone may jump to another, whose own exits are returns whoever leads to them. */
static void claim_exit(Choice *choice, uint64_t address, Relay relay)
{
    for (guint i = 0; i < choice->targets->len; i++) {
        ProbeTarget *target = &g_array_index(choice->targets, ProbeTarget, i);
        if (target->relay == RELAY_EXIT && target->site.address == address)
            target->relay = relay;
    }
}

static void add_exit(Choice *choice, const Site *entry, const FunctionExit *exit, Relay relay,
                     const char *name)
{
    if (!g_hash_table_add(choice->exits, GSIZE_TO_POINTER(exit->address))) {
        if (relay != RELAY_EXIT)
            claim_exit(choice, exit->address, relay);
        return;
    }
    /* The function's own scopes serve, even where its last instruction is an inline's. */
    Site site = exit->owner == entry->address || relay ? copy_site(entry, exit->address)
                                                       : site_at(choice->binary, exit->owner);
    site.address = exit->address;
    site.is_entry = false;
    ProbeTarget target = {site, VANTAGE_EXIT, exit->is_tail_call, name, .relay = relay};
    g_array_append_val(choice->targets, target);
    if (exit->is_tail_call && relay != RELAY_JUMP)
        tell_of_tail_call(choice, exit, name);
}

static bool add_exits(Choice *choice, const Site *entry, const char *name, GError **error)
{
    g_autoptr(GArray) exits = exits_find(choice->code, entry->address, error);
    for (guint i = 0; exits && i < exits->len; i++) {
        const FunctionExit *exit = &g_array_index(exits, FunctionExit, i);
        g_autoptr(GArray) further = exit->is_tail_call && choice->may_relay
                                        ? exits_follow(choice->code, entry->address, exit)
                                        : NULL;
        if (exit->is_conditional && !further)
            return error_set(error,
                             "it leaves by the conditional jump at 0x%" PRIx64
                             ", where a probe would be hit either way; build it with "
                             "-fno-optimize-sibling-calls",
                             exit->address);
        add_exit(choice, entry, exit, further ? RELAY_JUMP : RELAY_NONE, name);
        for (guint j = 0; further && j < further->len; j++)
            add_exit(choice, entry, &g_array_index(further, FunctionExit, j), RELAY_EXIT, name);
    }
    return exits;
}

static bool add_call(Choice *choice, const Site *site, const char *name, GError **error)
{
    if (choice->place->moment == MOMENT_LATENCY && !add_arrival(choice, site, name, error))
        return false;
    if (choice->binary->kind == BINARY_USER)
        return add_exits(choice, site, name, error);
    add(choice, copy_site(site, site->address), VANTAGE_CALLER, name);
    return true;
}

/* A site that fails leaves nothing of itself. */
static bool add_site(Choice *choice, const Site *site, const char *name, GError **error)
{
    guint before = choice->targets->len;
    bool is_arrival = choice->place->moment == MOMENT_ARRIVAL;
    if ((is_arrival ? add_arrival : add_call)(choice, site, name, error))
        return true;
    g_array_set_size(choice->targets, before);
    g_prefix_error(error,
                   is_arrival ? "cannot probe %s: " : "cannot probe the return of %s: ", name);
    return false;
}

static bool has_return(const GArray *targets)
{
    for (guint i = 0; i < targets->len; i++) {
        if (g_array_index(targets, ProbeTarget, i).vantage != VANTAGE_SITE)
            return true;
    }
    return false;
}

static const char *name_of(const Choice *choice, const GArray *sites, const Site *site)
{
    const char *name = choice->is_glob ? site->function : choice->place->function;
    name = name ? name : g_array_index(sites, Site, 0).function;
    return name ? name : "code";
}

static bool explain_no_return(const Choice *choice, const GArray *sites, GError **error)
{
    const Site *first = &g_array_index(sites, Site, 0);
    const char *name = name_of(choice, sites, first);
    for (guint i = 0; i < sites->len; i++) {
        if (g_array_index(sites, Site, i).is_entry)
            return error_set(error, "%s never returns; probe its entry instead", name);
    }
    if (choice->place->kind == PLACE_ADDRESS)
        return error_set(error, "only a whole function returns, and none starts at that address");
    return error_set(error,
                     "%s is always inlined, so it has no return; probe its last line, which -L "
                     "shows, or build it with the attribute noinline",
                     name);
}

/* One function's returns are probed wholly or not at all; of a glob's, what can be. */
static bool add_sites(Choice *choice, const GArray *sites, GError **error)
{
    bool is_arrival = choice->place->moment == MOMENT_ARRIVAL;
    g_autoptr(GError) last = NULL;
    for (guint i = 0; i < sites->len; i++) {
        const Site *site = &g_array_index(sites, Site, i);
        const char *name = name_of(choice, sites, site);
        g_autoptr(GError) cause = NULL;
        if (!is_arrival && !site->is_entry) {
            diagnostics_add_lasting(choice->diagnostics,
                                    "%s is inlined in places, where it has no return; those calls "
                                    "may be left out",
                                    name);
        } else if (!add_site(choice, site, name, &cause)) {
            g_clear_error(&last);
            last = g_steal_pointer(&cause);
            if (sites->len == 1 || (!is_arrival && !choice->is_glob)) {
                g_array_set_size(choice->targets, 0);
                break;
            }
            diagnostics_add_lasting(choice->diagnostics, "left out a site: %s", last->message);
        }
    }
    if (is_arrival ? choice->targets->len > 0 : has_return(choice->targets))
        return true;
    return last ? error_set(error, "%s", last->message) : explain_no_return(choice, sites, error);
}

static bool check_count(guint count, GError **error)
{
    return count <= PROBE_SITE_LIMIT ||
           error_set(error, "that is %u sites, and a probe has at most %d; name fewer functions",
                     count, PROBE_SITE_LIMIT);
}

static GArray *find_markers(Binary *binary, const ProbePlace *place, Diagnostics *diagnostics,
                            GError **error)
{
    g_autoptr(GArray) markers = markers_find(binary, place, error);
    if (!markers || !check_count(markers->len, error))
        return NULL;
    GArray *targets = targets_new();
    for (guint i = 0; i < markers->len; i++) {
        const Marker *marker = &g_array_index(markers, Marker, i);
        ProbeTarget target = {marker_site(binary, marker), VANTAGE_SITE, .name = marker->name,
                              .provider = marker->provider};
        g_array_append_val(targets, target);
        if (marker_semaphore_is_shadowed(binary, marker))
            diagnostics_add_lasting(diagnostics,
                                    "the kernel raises the semaphore of %s:%s only in a program "
                                    "that runs already, so hits may be missing; attach with -p, or "
                                    "link with -z separate-loadable-segments",
                                    marker->provider, marker->name);
    }
    return targets;
}

GArray *targets_find(Binary *binary, const ProbePlace *place, bool may_relay,
                     Diagnostics *diagnostics, GError **error)
{
    if (place->kind == PLACE_MARKER)
        return find_markers(binary, place, diagnostics, error);
    g_autoptr(GArray) sites = sites_find(binary, place, error);
    if (!sites)
        return NULL;
    if (!check_count(sites->len, error))
        return NULL;
    g_autoptr(GError) cause = NULL;
    g_autoptr(Instructions) code =
        binary->kind == BINARY_USER ? instructions_new(binary, &cause) : NULL;
    if (cause && place->moment != MOMENT_ARRIVAL) {
        error_format(error, 0, "cannot find where a function returns: %s", cause->message);
        return NULL;
    }
    g_autoptr(GArray) targets = targets_new();
    g_autoptr(GHashTable) exits = g_hash_table_new(NULL, NULL);
    Choice choice = {binary,
                     place,
                     diagnostics,
                     code,
                     targets,
                     exits,
                     .is_glob = place->function && strpbrk(place->function, "*?[")};
    /* One frame could then be in two probed functions at once. */
    choice.may_relay = may_relay && (!choice.is_glob || sites->len == 1);
    return add_sites(&choice, sites, error) && check_count(targets->len, error)
               ? g_steal_pointer(&targets)
               : NULL;
}
