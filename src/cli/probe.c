#include "cli/probe_options.h"
#include "cli/terminal.h"
#include "probe/batch.h"
#include "probe/filter.h"
#include "profile/whereabouts.h"
#include "views/text/line_listing.h"
#include "views/text/probes.h"
#include "views/text/variables.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct {
    const ProbeSettings *settings;
    Binaries *binaries;
    Diagnostics *diagnostics;
    Output output;
    Output messages; /* Standard error, where perf too says what it has changed. */
} Session;

/* An order to show something, as it goes from binary to binary. */
typedef struct {
    Session *session;
    const ProbeOrder *order;
    const void *parsed;
} Showing;

static const ProbeOrder *order_at(const Session *session, guint index)
{
    return &g_array_index(session->settings->orders, ProbeOrder, index);
}

static ProbeRequest *parse_probe(const char *text, GError **error)
{
    g_autoptr(GError) mistake = NULL;
    ProbeRequest *request = probe_request_parse(text, &mistake);
    if (!request)
        terminal_point_out(error, mistake, text);
    return request;
}

static bool check_filter(const char *filter, GError **error)
{
    g_autoptr(GError) mistake = NULL;
    return !filter || name_filter_check(filter, &mistake) ||
           terminal_point_out(error, mistake, filter);
}

static void print_line(Output *output, const char *label, const char *text)
{
    output_text(output, label);
    output_name(output, text, 0);
    output_text(output, "\n");
}

static bool show_functions(Session *session, const ProbeOrder *order, GError **error)
{
    const ProbeSettings *settings = session->settings;
    if (!check_filter(order->text, error) || !check_filter(settings->filter, error))
        return false;
    const char *given = order->text ? order->text : settings->filter;
    g_autofree char *filter = order->text && settings->filter
                                  ? g_strdup_printf("(%s)&(%s)", order->text, settings->filter)
                                  : g_strdup(given                ? given
                                             : settings->demangle ? "!_*"
                                                                  : "!_* | _Z* | _R*");
    g_autoptr(GPtrArray) names = binaries_list_functions(session->binaries, order->binary, filter,
                                                         settings->demangle, error);
    for (guint i = 0; names && i < names->len; i++)
        print_line(&session->output, "", names->pdata[i]);
    return names != NULL;
}

static bool show_variables_in(Binary *binary, void *data, GError **error)
{
    const Showing *showing = data;
    const ProbeSettings *settings = showing->session->settings;
    g_autoptr(GArray) sites = visible_find(binary, showing->parsed, settings->externs, error);
    if (!sites)
        return false;
    /* By default, without the records that the kernel makes of its exports. */
    const char *filter = settings->filter ? settings->filter : "!__k???tab_* & !__crc_*";
    for (guint i = 0; i < sites->len; i++) {
        GArray *variables = g_array_index(sites, VisibleSite, i).variables;
        for (guint j = variables->len; j-- > 0;) {
            if (!name_filter_accepts(filter, g_array_index(variables, VisibleVariable, j).name,
                                     NULL))
                g_array_remove_index(variables, j);
        }
    }
    variables_print(&showing->session->output, showing->order->text, sites);
    return true;
}

static bool show_variables(Session *session, const ProbeOrder *order, GError **error)
{
    g_autoptr(ProbeRequest) request = parse_probe(order->text, error);
    if (!request || !check_filter(session->settings->filter, error))
        return false;
    if (request->arguments->len)
        return error_set(error, "--vars takes a place alone; leave out the arguments");
    return binaries_visit(session->binaries, order->binary, &request->place, show_variables_in,
                          &(Showing){session, order, &request->place}, error);
}

static bool show_lines_in(Binary *binary, void *data, GError **error)
{
    const Showing *showing = data;
    g_autoptr(GArray) listings = lines_find(binary, showing->order->text, error);
    if (!listings)
        return false;
    for (guint i = 0; i < listings->len; i++) {
        const char *trouble = g_array_index(listings, LineListing, i).text->trouble;
        if (trouble)
            diagnostics_add(showing->session->diagnostics, "%s", trouble);
    }
    line_listings_print(&showing->session->output, listings);
    return true;
}

static bool show_lines(Session *session, const ProbeOrder *order, GError **error)
{
    g_autoptr(GError) mistake = NULL;
    if (!lines_check_range(order->text, &mistake))
        return terminal_point_out(error, mistake, order->text);
    /* Enough of the range to tell which module is meant. */
    g_autofree char *function = g_strndup(order->text, strcspn(order->text, ":@"));
    return binaries_visit(session->binaries, order->binary, &(ProbePlace){.function = function},
                          show_lines_in, &(Showing){session, order}, error);
}

/* Of Registered: the kernel's probes whose GROUP:EVENT, or EVENT, passes the filter. */
static GPtrArray *select_probes(Registry *registry, const char *filter, GError **error)
{
    GPtrArray *probes = registry_list(registry, error);
    for (guint i = probes && filter ? probes->len : 0; i-- > 0;) {
        const Registered *probe = g_ptr_array_index(probes, i);
        g_autofree char *name = g_strconcat(probe->group, ":", probe->event, NULL);
        if (!name_filter_accepts(filter, name, probe->event))
            g_ptr_array_remove_index(probes, i);
    }
    return probes;
}

static bool show_probes(Session *session, const ProbeOrder *order, GError **error)
{
    g_autoptr(Registry) registry = check_filter(order->text, error) ? registry_open(error) : NULL;
    g_autoptr(GPtrArray) probes = registry ? select_probes(registry, order->text, error) : NULL;
    g_autoptr(GArray) summaries = summaries_new();
    for (guint i = 0; probes && i < probes->len; i++) {
        ProbeSummary summary = summary_of_registered(probes->pdata[i], session->binaries);
        g_array_append_val(summaries, summary);
    }
    probes_print(&session->output, summaries);
    return probes != NULL;
}

/* Of Registered: all that the orders to delete match. Each must match something, unless it only
 * makes way for probes that are added. */
static GPtrArray *select_doomed(Session *session, Registry *registry, bool adds, GError **error)
{
    g_autoptr(GString) any = g_string_new("!*");
    for (guint i = 0; i < session->settings->orders->len; i++) {
        const ProbeOrder *order = order_at(session, i);
        if (order->action != ACTION_DELETE)
            continue;
        g_autoptr(GPtrArray) matches = select_probes(registry, order->text, error);
        if (!matches)
            return NULL;
        if (!matches->len && !adds) {
            error_format(error, 0, "no probe matches '%s'; see 'sonde probe --list'", order->text);
            return NULL;
        }
        g_string_append_printf(any, "|%s", order->text);
    }
    return select_probes(registry, any->str, error);
}

/* One that is in use does not keep the others. */
static bool delete_probes(Session *session, Registry *registry, const GPtrArray *doomed,
                          GError **error)
{
    bool is_dry_run = session->settings->dry_run;
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < doomed->len; i++) {
        const Registered *probe = g_ptr_array_index(doomed, i);
        char *name = g_strconcat(probe->group, ":", probe->event, NULL);
        if (g_hash_table_add(seen, name) &&
            (is_dry_run || registry_remove(registry, probe, *error ? NULL : error)))
            print_line(&session->messages,
                       is_dry_run ? "Would remove event: " : "Removed event: ", name);
    }
    return !*error;
}

static void free_request(void *request)
{
    if (request)
        probe_request_free(request);
}

/* Of ProbeRequest, one for each order, and NULL for one that deletes. */
static GPtrArray *parse_changes(const Session *session, GError **error)
{
    g_autoptr(GPtrArray) requests = g_ptr_array_new_with_free_func(free_request);
    for (guint i = 0; i < session->settings->orders->len; i++) {
        const ProbeOrder *order = order_at(session, i);
        bool deletes = order->action == ACTION_DELETE;
        ProbeRequest *request = deletes ? NULL : parse_probe(order->text, error);
        if (deletes ? !check_filter(order->text, error) : !request)
            return NULL;
        g_ptr_array_add(requests, request);
    }
    return g_steal_pointer(&requests);
}

static bool plan_changes(Session *session, const GPtrArray *requests, Batch *batch, GError **error)
{
    for (guint i = 0; i < requests->len; i++) {
        if (requests->pdata[i] &&
            !batch_plan(batch, session->binaries, order_at(session, i)->binary, requests->pdata[i],
                        error))
            return false;
    }
    return true;
}

static Batch start_batch(const Session *session, bool is_real)
{
    Batch batch = {.force = session->settings->force,
                   .must_be_live = is_real,
                   .site_limit = session->settings->site_limit,
                   .diagnostics = session->diagnostics};
    batch_init(&batch);
    return batch;
}

static void print_definitions(Output *output, const char *label, const Batch *batch)
{
    for (guint i = 0; i < batch->definitions->len; i++) {
        g_autofree char *line = definition_line(batch->definitions->pdata[i]);
        print_line(output, label, line);
    }
}

static bool show_definitions(Session *session, GError **error)
{
    g_autoptr(GPtrArray) requests = parse_changes(session, error);
    g_auto(Batch) batch = start_batch(session, false);
    if (!requests || !plan_changes(session, requests, &batch, error))
        return false;
    print_definitions(&session->output, "", &batch);
    return true;
}

static bool has_order(const Session *session, ProbeAction action)
{
    for (guint i = 0; i < session->settings->orders->len; i++) {
        if (order_at(session, i)->action == action)
            return true;
    }
    return false;
}

/* What the kernel lacks is said first, since no change to a probe would cure it. */
static bool check_kernel(const Session *session, const Registry *registry, GError **error)
{
    for (guint i = 0; i < session->settings->orders->len; i++) {
        const ProbeOrder *order = order_at(session, i);
        if (order->action == ACTION_ADD &&
            !registry_check(registry, order->binary.program != NULL, error))
            return false;
    }
    return true;
}

/* Everything is planned before anything is changed. */
static bool change_probes(Session *session, GError **error)
{
    const ProbeSettings *settings = session->settings;
    g_autoptr(GPtrArray) requests = parse_changes(session, error);
    if (!requests)
        return false;
    bool needs_kernel = !settings->dry_run || has_order(session, ACTION_DELETE);
    g_autoptr(Registry) registry = registry_open(needs_kernel ? error : NULL);
    if (*error || (!settings->dry_run && !check_kernel(session, registry, error)))
        return false;

    bool adds = has_order(session, ACTION_ADD);
    g_autoptr(GPtrArray) existing = registry ? registry_list(registry, NULL) : NULL;
    g_autoptr(GPtrArray) doomed =
        needs_kernel ? select_doomed(session, registry, adds, error) : NULL;
    g_auto(Batch) batch = start_batch(session, !settings->dry_run);
    batch_reserve_names(&batch, existing, doomed);
    if (*error || !plan_changes(session, requests, &batch, error) ||
        (doomed && !delete_probes(session, registry, doomed, error)))
        return false;
    if (!adds)
        return true;
    if (settings->verbose)
        print_definitions(&session->messages, "Writing event: ", &batch);
    if (!settings->dry_run && !registry_add(registry, batch.definitions, error))
        return false;
    probes_print_added(&session->messages, batch.summaries, settings->dry_run);
    return true;
}

static bool carry_out(Session *session, GError **error)
{
    static bool (*const shows[ACTION_COUNT])(Session *, const ProbeOrder *, GError **) = {
        [ACTION_LIST] = show_probes,
        [ACTION_FUNCTIONS] = show_functions,
        [ACTION_LINES] = show_lines,
        [ACTION_VARIABLES] = show_variables,
    };
    ProbeAction action = order_at(session, 0)->action;
    if (!shows[action])
        return (action == ACTION_DEFINE ? show_definitions : change_probes)(session, error);
    for (guint i = 0; i < session->settings->orders->len; i++) {
        if (!shows[action](session, order_at(session, i), error))
            return false;
    }
    return true;
}

static int run(void *data, const Invocation *invocation, GError **error)
{
    const ProbeSettings *settings = data;
    if (!probe_settings_check(settings, error))
        return EXIT_USAGE;
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    ProgressLine progress;
    Whereabouts whereabouts = {0};
    WhereaboutsRequest request = {"", .search = &settings->search, .cache = &settings->cache,
                                  .progress = progress_line_init(&progress),
                                  .diagnostics = diagnostics};
    bool done = whereabouts_init(&whereabouts, &request, error);
    whereabouts.census.taken = true; /* Without samples, every file counts as hot. */
    Session session = {settings, binaries_new(&whereabouts.search), diagnostics};
    output_init(&session.output, STDOUT_FILENO, "standard output");
    output_init(&session.messages, settings->quiet ? -1 : STDERR_FILENO, "standard error");

    done = done && carry_out(&session, error);
    done &= output_flush(&session.output, done ? error : NULL);
    if (!settings->quiet) {
        terminal_warn(diagnostics);
        output_flush(&session.messages, NULL);
    }
    output_clear(&session.output);
    output_clear(&session.messages);
    binaries_free(session.binaries);
    whereabouts_clear(&whereabouts);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

const Command probe_command = {
    .name = "probe",
    .summary = "Make events of functions and source lines, with their variables",
    .operands = "[PROBE]",
    .examples = "sonde probe -x ./server -L parse\n"
                "sonde probe -x ./server -V parse:12\n"
                "sonde probe -x ./server 'parse:12 len req->id name:string'\n"
                "sonde probe 'tcp_sendmsg%return $retval'\n"
                "sonde probe --del 'probe_server:*'\n",
    .groups = {{probe_command_options}, {cache_options, offsetof(ProbeSettings, cache)}},
    .defaults = &(const ProbeSettings){.demangle = true},
    .settings_size = sizeof(ProbeSettings),
    .run = run,
    .clear = probe_settings_clear,
    .take_operand = probe_take_operand,
};
