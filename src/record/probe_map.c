#include "record/probe_map.h"

#include "base/error.h"
#include "events/tracefs.h"

/* A carrier's values go by their positions, and these follow them. */
#define VALUE_FIELD "sonde_%u_"
#define SITE_FIELD "sonde_site"
#define STACK_FIELD "sonde_stack"
#define CALLER_FIELD "sonde_caller"

static void carrier_free(void *data)
{
    Carrier *carrier = data;
    g_free(carrier->signature);
    g_free(carrier->tracepoint);
    g_free(carrier);
}

static void shown_free(void *data)
{
    ShownProbe *shown = data;
    g_free(shown->name);
    g_free(shown);
}

static void carried_fetch_free(void *data)
{
    Fetch *fetch = data;
    g_free(fetch->name);
    g_free(fetch->instruction);
    g_free(fetch);
}

/* Its strings are borrowed. */
static void carried_definition_free(void *data)
{
    Definition *definition = data;
    g_ptr_array_unref(definition->fetches);
    g_free(definition);
}

void probe_map_init(ProbeMap *map)
{
    *map = (ProbeMap){
        .carriers = g_ptr_array_new_with_free_func(carrier_free),
        .shown = g_ptr_array_new_with_free_func(shown_free),
        .sites = g_array_new(FALSE, FALSE, sizeof(ProbeSite)),
        .definitions = g_ptr_array_new_with_free_func(carried_definition_free),
        .names = g_hash_table_new(g_str_hash, g_str_equal),
        .shown_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
}

void probe_map_clear(ProbeMap *map)
{
    g_ptr_array_unref(map->carriers);
    g_ptr_array_unref(map->shown);
    g_array_unref(map->sites);
    g_ptr_array_unref(map->definitions);
    g_hash_table_unref(map->names);
    g_hash_table_unref(map->shown_by_key);
}

static Carrier *find_carrier(ProbeMap *map, const Definition *definition, bool is_timed,
                             bool is_relayed, const char *group)
{
    bool is_shown = !is_timed || !definition->is_return || definition->fetches->len;
    is_shown &= definition->relay != RELAY_JUMP;
    g_autoptr(GString) signature = g_string_new(NULL);
    g_string_printf(signature, "%d%d%d%d%d", definition->is_user, definition->is_kernel_return,
                    is_timed, is_shown, is_relayed);
    for (guint i = 0; i < definition->fetches->len; i++) {
        const Fetch *fetch = g_ptr_array_index(definition->fetches, i);
        const char *type = strrchr(fetch->instruction, ':');
        g_string_append_printf(signature, " %s", type ? type : fetch->instruction);
    }
    for (guint i = 0; i < map->carriers->len; i++) {
        Carrier *carrier = g_ptr_array_index(map->carriers, i);
        if (g_str_equal(carrier->signature, signature->str))
            return carrier;
    }
    Carrier carrier = {g_strdup(signature->str),
                       g_strdup_printf("%s:carrier%u", group, map->carriers->len), is_shown,
                       is_timed, is_relayed};
    g_ptr_array_add(map->carriers, g_memdup2(&carrier, sizeof carrier));
    return g_ptr_array_index(map->carriers, map->carriers->len - 1);
}

/* Sites of one probe are one event unless their values differ, as those of $vars may. */
static char *shown_key(const Definition *definition, const ProbeSite *site)
{
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%u %s %d %s", site->request, definition->probe, definition->is_return,
                    site->carrier->signature);
    for (guint i = 0; i < definition->fetches->len; i++) {
        const Fetch *fetch = g_ptr_array_index(definition->fetches, i);
        g_string_append_printf(key, " %s/%u/%u", fetch->name, fetch->form, fetch->bits);
        if (fetch->enumerators && fetch->enumerators->len)
            g_string_append(key, g_array_index(fetch->enumerators, Enumerator, 0).name);
    }
    return g_string_free(key, FALSE);
}

static ShownProbe *find_shown(ProbeMap *map, const Definition *definition, const ProbeSite *site)
{
    g_autofree char *key = shown_key(definition, site);
    ShownProbe *shown = g_hash_table_lookup(map->shown_by_key, key);
    if (shown)
        return shown;
    char *name = g_strdup_printf("%s:%s", definition->group, definition->event);
    for (guint number = 1; g_hash_table_contains(map->names, name); number++) {
        g_free(name);
        name = g_strdup_printf("%s:%s_%u", definition->group, definition->event, number);
    }
    shown = g_memdup2(&(ShownProbe){name, definition, site->carrier}, sizeof *shown);
    g_ptr_array_add(map->shown, shown);
    g_hash_table_add(map->names, name);
    g_hash_table_insert(map->shown_by_key, g_steal_pointer(&key), shown);
    return shown;
}

/* Takes over the strings. */
static void add_fetch(Definition *carried, char *name, char *instruction)
{
    g_ptr_array_add(carried->fetches, g_memdup2(&(Fetch){name, instruction}, sizeof(Fetch)));
}

static Definition *carry(const Definition *definition, const Carrier *carrier, guint site,
                         const char *group, const Cpu *cpu)
{
    Definition *carried = g_memdup2(definition, sizeof *definition);
    carried->group = (char *)group;
    carried->event = strchr(carrier->tracepoint, ':') + 1;
    carried->fetches = g_ptr_array_new_with_free_func(carried_fetch_free);
    for (guint i = 0; i < definition->fetches->len; i++) {
        const Fetch *fetch = g_ptr_array_index(definition->fetches, i);
        add_fetch(carried, g_strdup_printf(VALUE_FIELD, i), g_strdup(fetch->instruction));
    }
    add_fetch(carried, g_strdup(SITE_FIELD), g_strdup_printf("\\%u:u32", site));
    if (carrier->is_timed || carrier->is_relayed)
        add_fetch(carried, g_strdup(STACK_FIELD), g_strdup("$stack:x64"));
    if (carrier->is_relayed)
        add_fetch(carried, g_strdup(CALLER_FIELD),
                  g_strdup(cpu->elf_machine == EM_AARCH64 ? "%x30:x32" : "+0($stack):x32"));
    return carried;
}

/* Where a function's first instruction is also its last, the two probes fire in no fixed order. */
static bool shares_place(const GPtrArray *definitions, const Definition *definition)
{
    for (guint i = 0; definition->is_user && i < definitions->len; i++) {
        const Definition *other = g_ptr_array_index(definitions, i);
        if (other->is_return != definition->is_return && !other->relay && !definition->relay &&
            g_str_equal(other->place, definition->place))
            return true;
    }
    return false;
}

static bool has_relay(const GPtrArray *definitions)
{
    for (guint i = 0; i < definitions->len; i++) {
        if (((const Definition *)g_ptr_array_index(definitions, i))->relay)
            return true;
    }
    return false;
}

void probe_map_add(ProbeMap *map, const Binary *binary, const GPtrArray *definitions, bool is_timed,
                   const char *group)
{
    bool is_relayed = has_relay(definitions);
    for (guint i = 0; i < definitions->len; i++) {
        const Definition *definition = g_ptr_array_index(definitions, i);
        ProbeSite site = {
            .carrier = find_carrier(map, definition, is_timed, is_relayed, group),
            .relay = definition->relay,
            .request = map->request_count,
            .begins_call = is_timed && !definition->is_return,
            .ends_call = is_timed && definition->is_return != shares_place(definitions, definition),
        };
        if (definition->is_kernel_return && binary->cpu &&
            binary->cpu->link_register == CPU_NO_REGISTER)
            site.popped = binary->cpu->word_size;
        if (site.carrier->is_shown)
            site.shown = find_shown(map, definition, &site);
        g_ptr_array_add(map->definitions,
                        carry(definition, site.carrier, map->sites->len, group, binary->cpu));
        g_array_append_val(map->sites, site);
    }
    map->request_count++;
}

static int shown_first(const void *first, const void *second)
{
    return (*(Carrier *const *)second)->is_shown - (*(Carrier *const *)first)->is_shown;
}

bool probe_map_place(ProbeMap *map, Registry *registry, GError **error)
{
    g_ptr_array_sort(map->carriers, shown_first);
    if (!registry_add(registry, map->definitions, error))
        return false;
    const char *root = registry_root(registry);
    for (guint i = 0; i < map->carriers->len; i++) {
        Carrier *carrier = g_ptr_array_index(map->carriers, i);
        const char *name = carrier->tracepoint;
        if (!tracefs_id(root, name, &carrier->id, error) ||
            !tracefs_field_offset(root, name, SITE_FIELD, &carrier->site_offset, error) ||
            (carrier->is_relayed &&
             !tracefs_field_offset(root, name, CALLER_FIELD, &carrier->caller_offset, error)) ||
            ((carrier->is_timed || carrier->is_relayed) &&
             !tracefs_field_offset(root, name, STACK_FIELD, &carrier->stack_offset, error)))
            return false;
    }
    return true;
}

char *probe_map_format(const ShownProbe *shown, const char *root)
{
    /* The two opening lines; and the added fields where they are declared, printed and passed. */
    static const char unwanted[] = "^name: .*\nID: .*\n|\tfield:.* sonde_[a-z]+;.*\n|"
                                   " sonde_[a-z]+=[^ \"]*|, REC->sonde_[a-z]+";
    g_autofree char *carried = tracefs_format(root, shown->carrier->tracepoint);
    g_autoptr(GRegex) regex = g_regex_new(unwanted, G_REGEX_RAW, 0, NULL);
    g_autofree char *rest = g_regex_replace_literal(regex, carried, -1, 0, "", 0, NULL);
    GString *format = g_string_new(NULL);
    g_string_printf(format, "name: %s\nID: %llu\n%s", strchr(shown->name, ':') + 1,
                    (unsigned long long)shown->event->attr.config, rest);
    const GPtrArray *fetches = shown->definition->fetches;
    for (guint i = 0; i < fetches->len; i++) {
        g_autofree char *position = g_strdup_printf(VALUE_FIELD, i);
        g_string_replace(format, position, ((const Fetch *)fetches->pdata[i])->name, 0);
    }
    return g_string_free(format, FALSE);
}

const ProbeSite *probe_map_site(const ProbeMap *map, const Carrier *carrier, const Record *hit)
{
    uint32_t index = load_u32(hit->sample.raw + carrier->site_offset, false);
    return &g_array_index(map->sites, ProbeSite, index);
}

uint64_t probe_site_frame(const ProbeSite *site, const Record *hit)
{
    return load_u64(hit->sample.raw + site->carrier->stack_offset, false) - site->popped;
}

RelayFrame probe_site_relay_frame(const ProbeSite *site, const Record *hit)
{
    return (RelayFrame){hit->tid, site->request, probe_site_frame(site, hit),
                        load_u32(hit->sample.raw + site->carrier->caller_offset, false)};
}
