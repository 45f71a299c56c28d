#include "probe/targets.h"

#include "base/error.h"
#include "object/demangle.h"
#include "probe/exits.h"
#include "probe/markers.h"

typedef struct {
    Binary *binary;
    const ProbePlace *place;
    Diagnostics *diagnostics;
    Instructions *code; /* NULL in the kernel, and where the code cannot be followed. */
    GArray *targets;
    GHashTable *exits; /* The addresses of those among the targets. */
    bool is_glob;
} Choice;

static void clear_target(void *target)
{
    g_clear_pointer(&((Target *)target)->site.scopes, g_array_unref);
}

static GArray *targets_new(void)
{
    GArray *targets = g_array_new(FALSE, FALSE, sizeof(Target));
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

static void add(Choice *choice, Site site, Vantage vantage, bool is_tail_call, const char *name)
{
    g_array_append_val(choice->targets, ((Target){site, vantage, is_tail_call, name}));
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
    add(choice, copy_site(site, address), VANTAGE_SITE, false, name);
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

static bool add_exits(Choice *choice, const Site *entry, const char *name, GError **error)
{
    g_autoptr(GArray) exits = exits_find(choice->code, entry->address, error);
    if (!exits)
        return false;
    for (guint i = 0; i < exits->len; i++) {
        const FunctionExit *exit = &g_array_index(exits, FunctionExit, i);
        if (!g_hash_table_add(choice->exits, GSIZE_TO_POINTER(exit->address)))
            continue;
        /* The function's own scopes serve, even where its last instruction is an inline's. */
        Site site = exit->owner == entry->address ? copy_site(entry, exit->address)
                                                  : site_at(choice->binary, exit->owner);
        site.address = exit->address;
        site.is_entry = false;
        add(choice, site, VANTAGE_EXIT, exit->is_tail_call, name);
        if (exit->is_tail_call)
            tell_of_tail_call(choice, exit, name);
    }
    return true;
}

static bool add_call(Choice *choice, const Site *site, const char *name, GError **error)
{
    if (choice->place->moment == MOMENT_LATENCY && !add_arrival(choice, site, name, error))
        return false;
    if (choice->binary->kind == BINARY_USER)
        return add_exits(choice, site, name, error);
    add(choice, copy_site(site, site->address), VANTAGE_CALLER, false, name);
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
        if (g_array_index(targets, Target, i).vantage != VANTAGE_SITE)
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
                                    "are left out",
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

static GArray *find_markers(Binary *binary, const ProbePlace *place, GError **error)
{
    g_autoptr(GArray) markers = markers_find(binary, place, error);
    GArray *targets = markers ? targets_new() : NULL;
    for (guint i = 0; markers && i < markers->len; i++) {
        const Marker *marker = &g_array_index(markers, Marker, i);
        Target target = {marker_site(binary, marker), VANTAGE_SITE, .name = marker->name,
                         .provider = marker->provider};
        g_array_append_val(targets, target);
    }
    return targets;
}

GArray *targets_find(Binary *binary, const ProbePlace *place, Diagnostics *diagnostics,
                     GError **error)
{
    if (place->kind == PLACE_MARKER)
        return find_markers(binary, place, error);
    g_autoptr(GArray) sites = sites_find(binary, place, error);
    if (!sites)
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
    return add_sites(&choice, sites, error) ? g_steal_pointer(&targets) : NULL;
}
