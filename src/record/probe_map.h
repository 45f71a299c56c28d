/* How a recording's probes become events.
 *
 * The kernel takes tens of milliseconds to close a probe's event, however many sites that has. So
 * all sites whose values have the same types share one private event, a carrier, and each hit says
 * which site made it. The recording shows each probe as an event of its own, under perf's name. */
#pragma once

#include "perfdata/record.h"
#include "probe/registry.h"
#include "record/relay.h"

typedef struct {
    char *signature;
    char *tracepoint; /* GROUP:EVENT, as the kernel has it. */
    bool is_shown;    /* Otherwise its hits only end calls, and need no stacks. */
    bool is_timed;
    bool is_relayed; /* Its hits tell their frames, for record/relay.h. */

    /* Once the kernel has it. */
    uint64_t id;
    uint32_t site_offset; /* In its payload. */
    uint32_t stack_offset;
    uint32_t caller_offset;
    Event *event;
} Carrier;

typedef struct {
    char *name;
    const Definition *definition; /* Of its first site. */
    Carrier *carrier;
    Event *event;
} ShownProbe;

typedef struct {
    Carrier *carrier;
    ShownProbe *shown; /* NULL if its hits are not stored. */
    uint32_t request;
    bool begins_call;
    bool ends_call;
    Relay relay;
    uint8_t popped; /* How far the stack pointer is above where it was at the entry. */
} ProbeSite;

typedef struct {
    GPtrArray *carriers;
    GPtrArray *shown;
    GArray *sites;
    GPtrArray *definitions; /* What the kernel is to be given, one for each site. */
    GHashTable *names;      /* Of the events that are shown. */
    GHashTable *shown_by_key;
    uint32_t request_count;
} ProbeMap;

void probe_map_init(ProbeMap *map);
void probe_map_clear(ProbeMap *map);

/* Takes the definitions of one request, which must outlive the map, into the private `group`. */
void probe_map_add(ProbeMap *map, const Binary *binary, const GPtrArray *definitions, bool is_timed,
                   const char *group);

/* Defines the carriers in the kernel, and puts those that are shown first: the first event of a
 * recording owns its maps and losses, and so must be stored. */
bool probe_map_place(ProbeMap *map, Registry *registry, GError **error);

/* The format of a shown probe, made from its carrier's. Free it with g_free. */
char *probe_map_format(const ShownProbe *shown, const char *root);

/* The site that made a hit, whose payload must be that carrier's. */
const ProbeSite *probe_map_site(const ProbeMap *map, const Carrier *carrier, const Record *hit);

/* The stack pointer at the entry of the call that this hit begins or ends. */
uint64_t probe_site_frame(const ProbeSite *site, const Record *hit);

/* For a site whose carrier is relayed. */
RelayFrame probe_site_relay_frame(const ProbeSite *site, const Record *hit);
