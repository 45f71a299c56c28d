#include "record/probes.h"

#include "base/error.h"
#include "events/tracefs.h"
#include "perfdata/encode.h"
#include "record/latency.h"
#include "record/probe_map.h"
#include "record/probe_objects.h"
#include "stream/host.h"

#include <stdatomic.h>

/* In the upper half of the id of an event that the kernel does not know. */
#define MADE_UP_ID ((uint64_t)0x50524f42 << 32)

typedef struct {
    Instrument instrument;
    const GArray *orders;
    const Search *search;
    Registry *registry;
    ProbeObjects *objects;
    GPtrArray *plans; /* Of arrays of Definition. */
    ProbeMap map;
    bool is_timed;

    GPtrArray *specs;
    guint first_spec; /* The carriers' follow the user's, and their events have the same places. */
    const Event *first_event;
    GPtrArray *carrier_of; /* By an event's index; NULL or absent unless it is a probe's. */
    Latencies *latencies;  /* NULL without %latency. */
    Relays *relays;
    GByteArray *preamble;       /* Goes with the first round. */
    _Atomic uint64_t paused_at; /* A return after it may belong to a call that was not seen. */
} Probes;

static bool is_go(const Binary *binary)
{
    return binary->file && (elf_file_section(binary->file, ".go.buildinfo") ||
                            elf_file_section(binary->file, ".gopclntab"));
}

static bool plan(Probes *probes, const ProbeOrder *order, Diagnostics *diagnostics, GError **error)
{
    const ProbePlace *place = &order->request->place;
    bool is_timed = place->moment == MOMENT_LATENCY;
    Binary *binary = probe_objects_find(probes->objects, order->object, place, error);
    if (!binary)
        return false;
    if (is_timed && is_go(binary))
        return error_set(error,
                         "%%latency cannot pair the calls of a Go program, whose stacks move and "
                         "whose goroutines change threads; probe %s and %s%%return instead",
                         place->function, place->function);
    GPtrArray *definitions = probe_plan_relayed(binary, order->request, diagnostics, error);
    if (!definitions)
        return false;
    g_ptr_array_add(probes->plans, definitions);
    probe_map_add(&probes->map, binary, definitions, is_timed,
                  registry_private_group(probes->registry));
    probes->is_timed |= is_timed;
    return true;
}

static bool prepare(Instrument *self, const ScopeOptions *scope, SamplerOptions *sampler,
                    Diagnostics *diagnostics, GError **error)
{
    Probes *probes = (Probes *)self;
    if (sampler->by_timers)
        return error_set(error, "--probe needs perf events; leave out -e timer");
    probes->specs = sampler->events;
    probes->first_spec = probes->specs->len;
    for (guint i = 0; i < probes->first_spec; i++)
        g_hash_table_add(probes->map.names, event_spec_at(probes->specs, i)->name);
    probes->objects = probe_objects_new(scope, probes->search);
    probes->registry = registry_open(error);
    bool planned = probes->registry != NULL;
    for (guint i = 0; planned && i < probes->orders->len; i++)
        planned = plan(probes, &g_array_index(probes->orders, ProbeOrder, i), diagnostics, error);
    /* The sampler may rename those events. */
    g_hash_table_remove_all(probes->map.names);
    return planned;
}

/* Its name is for messages. */
static EventSpec *carrier_spec(const ProbeMap *map, const Carrier *carrier)
{
    const ShownProbe *shown = g_ptr_array_index(map->shown, 0);
    for (guint i = 1; shown->carrier != carrier && i < map->shown->len; i++)
        shown = g_ptr_array_index(map->shown, i);
    EventSpec *spec = event_spec_new(shown->name);
    EventEncoding encoding = {PERF_TYPE_TRACEPOINT, carrier->id};
    g_array_append_val(spec->encodings, encoding);
    spec->terms = (EventTerms){.period = 1, .has_call_graph = !carrier->is_shown};
    spec->modes_given = true;
    return spec;
}

static bool arm(Instrument *self, GError **error)
{
    Probes *probes = (Probes *)self;
    if (!probe_map_place(&probes->map, probes->registry, error))
        return false;
    for (guint i = 0; i < probes->map.carriers->len; i++)
        g_ptr_array_add(probes->specs, carrier_spec(&probes->map, probes->map.carriers->pdata[i]));
    return true;
}

/* A payload names its format in 16 bits, and the kernel counts from the other end. */
static uint64_t unused_format_id(const Header *live, uint64_t below)
{
    for (guint i = 0; i < live->events->len; i++) {
        const struct perf_event_attr *attr = &header_event(live, i)->attr;
        if (attr->type == PERF_TYPE_TRACEPOINT && attr->config == below - 1)
            return unused_format_id(live, below - 1);
    }
    return below - 1;
}

static void note_carrier(Probes *probes, const Event *event, Carrier *carrier)
{
    g_ptr_array_set_size(probes->carrier_of, (int)MAX(probes->carrier_of->len, event->index + 1));
    probes->carrier_of->pdata[event->index] = carrier;
}

/* A carrier's own event stands for the first probe that it carries. */
static void add_events(Probes *probes, Header *live)
{
    for (guint i = 0; i < probes->map.carriers->len; i++) {
        Carrier *carrier = g_ptr_array_index(probes->map.carriers, i);
        carrier->event = header_event(live, probes->first_spec + i);
        carrier->event->is_helper = true;
        note_carrier(probes, carrier->event, carrier);
    }
    uint64_t format_id = UINT16_MAX;
    for (guint i = 0; i < probes->map.shown->len; i++) {
        ShownProbe *shown = g_ptr_array_index(probes->map.shown, i);
        shown->event = shown->carrier->event;
        if (!shown->event->is_helper) {
            struct perf_event_attr attr = shown->event->attr;
            attr.config = format_id = unused_format_id(live, format_id);
            attr.context_switch = false;
            shown->event = header_add_event(live, &attr);
            header_add_event_id(live, shown->event, MADE_UP_ID | i);
            note_carrier(probes, shown->event, shown->carrier);
        }
        shown->event->is_helper = false;
        header_name_event(live, shown->event, shown->name);
    }
}

static void note_fields(const ShownProbe *shown, GByteArray *out)
{
    if (!shown->definition->fetches->len)
        field_note_encode(out, &(FieldNote){(uint32_t)shown->event->attr.config, ""});
    for (guint i = 0; i < shown->definition->fetches->len; i++) {
        const Fetch *fetch = g_ptr_array_index(shown->definition->fetches, i);
        FieldNote note = {(uint32_t)shown->event->attr.config, fetch->name, fetch->form,
                          fetch->bits};
        if (fetch->enumerators) {
            note.enumerators = (const Enumerator *)fetch->enumerators->data;
            note.enumerator_count = fetch->enumerators->len;
        }
        field_note_encode(out, &note);
    }
}

static void describe_formats(const Probes *probes, Header *live)
{
    const char *root = registry_root(probes->registry);
    g_autoptr(GHashTable) formats = event_specs_formats(probes->specs, root);
    for (guint i = 0; i < probes->map.shown->len; i++) {
        const ShownProbe *shown = g_ptr_array_index(probes->map.shown, i);
        g_hash_table_insert(formats, shown->name, probe_map_format(shown, root));
        note_fields(shown, probes->preamble);
    }
    header_set_tracing_data(live, tracefs_tracing_data(root, formats));
}

static bool start(Instrument *self, const Scope *scope, Header *live, GError **error)
{
    Probes *probes = (Probes *)self;
    probes->first_event = header_event(live, 0);
    add_events(probes, live);
    describe_formats(probes, live);
    if (probes->is_timed)
        probes->latencies = latencies_new(live);
    return true;
}

static void enable(Instrument *self, bool enabled)
{
    Probes *probes = (Probes *)self;
    if (!enabled)
        probes->paused_at = host_clock(probes->first_event->attr.clockid);
}

static void drain(Instrument *self, bool is_last, GByteArray *round)
{
    GByteArray *preamble = ((Probes *)self)->preamble;
    encode_bytes(round, preamble->data, preamble->len);
    g_byte_array_set_size(preamble, 0);
}

static const ProbeSite *site_of(const Probes *probes, const Record *record)
{
    if (record->type != PERF_RECORD_SAMPLE || record->event->index >= probes->carrier_of->len)
        return NULL;
    const Carrier *carrier = g_ptr_array_index(probes->carrier_of, record->event->index);
    return carrier ? probe_map_site(&probes->map, carrier, record) : NULL;
}

/* A sample starts with its event's id, and its payload with its format's. */
static void relabel(GByteArray *out, const Record *hit, const Event *event)
{
    size_t start = out->len;
    encode_bytes(out, hit->bytes, hit->size);
    uint8_t *copy = out->data + start;
    uint16_t format_id = (uint16_t)event->attr.config;
    memcpy(copy + RECORD_HEADER_SIZE, event->ids->data, sizeof(uint64_t));
    memcpy(copy + (hit->sample.raw - hit->bytes), &format_id, sizeof format_id);
}

/* Whether a hit was only needed for following a tail call. */
static bool is_absorbed(const Probes *probes, const ProbeSite *site, const Record *record)
{
    if (record->type == PERF_RECORD_LOST)
        relays_forget(probes->relays);
    if (!site || !site->carrier->is_relayed || site->begins_call ||
        record->event != site->carrier->event)
        return false;
    RelayFrame frame = probe_site_relay_frame(site, record);
    return !relays_pass(probes->relays, site->relay, &frame);
}

static bool precede(Instrument *self, const Record *record, Outlet *outlet)
{
    const Probes *probes = (Probes *)self;
    const ProbeSite *site = site_of(probes, record);
    if (is_absorbed(probes, site, record))
        return false;
    if (site && site->shown && site->shown->event != record->event) {
        relabel(outlet->out, record, site->shown->event);
    } else if (record->type == PERF_RECORD_LOST && record->event && record->event->is_helper &&
               record->event->index - probes->first_spec < probes->map.carriers->len) {
        /* A ring reports all its losses under whichever event writes next. */
        Record loss = *record;
        loss.event = probes->first_event;
        encode_lost(outlet->out, &loss);
    } else {
        return true;
    }
    outlet->flush(outlet);
    return false;
}

static bool observe(Instrument *self, const Record *record, const Hit *hit, GByteArray *out)
{
    Probes *probes = (Probes *)self;
    if (!probes->latencies)
        return true;
    if (record->type == PERF_RECORD_LOST)
        latencies_forget(probes->latencies);
    if (record->type == PERF_RECORD_EXIT)
        latencies_end_thread(probes->latencies, record->tid);
    const ProbeSite *site = site_of(probes, record);
    if (!site || !site->carrier->is_timed)
        return true;
    CallKey key = {probe_site_frame(site, record), site->request};
    if (site->begins_call)
        latencies_enter(probes->latencies, key, hit);
    uint64_t paused_at = probes->paused_at;
    if (site->ends_call)
        latencies_return(probes->latencies, key, record, paused_at < record->time ? paused_at : 0,
                         out);
    return true;
}

static void finish(Instrument *self, GByteArray *out)
{
    if (((Probes *)self)->latencies)
        latencies_finish(((Probes *)self)->latencies, out);
}

static void disarm(Instrument *self)
{
    g_clear_pointer(&((Probes *)self)->registry, registry_free);
}

static void free_probes(Instrument *self)
{
    Probes *probes = (Probes *)self;
    disarm(self);
    g_clear_pointer(&probes->latencies, latencies_free);
    relays_free(probes->relays);
    probe_map_clear(&probes->map);
    g_ptr_array_unref(probes->plans);
    g_clear_pointer(&probes->objects, probe_objects_free);
    g_ptr_array_unref(probes->carrier_of);
    g_byte_array_unref(probes->preamble);
    g_free(probes);
}

Instrument *probes_new(const GArray *orders, const Search *search)
{
    Probes *probes = g_new(Probes, 1);
    *probes = (Probes){
        .instrument = {.prepare = prepare,
                       .arm = arm,
                       .start = start,
                       .enable = enable,
                       .drain = drain,
                       .precede = precede,
                       .observe = observe,
                       .finish = finish,
                       .disarm = disarm,
                       .free = free_probes},
        .orders = orders,
        .search = search,
        .plans = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
        .carrier_of = g_ptr_array_new(),
        .relays = relays_new(),
        .preamble = g_byte_array_new(),
    };
    probe_map_init(&probes->map);
    return &probes->instrument;
}
