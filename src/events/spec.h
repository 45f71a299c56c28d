/* Events as the user names them with -e, in perf's grammar, resolved for this machine. */
#pragma once

#include "perfdata/header.h"

/* How one PMU encodes the event. A hybrid CPU has one for each core type, and an uncore event one
 * for each box. Together they report as one event. */
typedef struct {
    uint32_t type;
    uint64_t config;
    uint64_t config1; /* For a breakpoint, its address and length. */
    uint64_t config2;
    GArray *cpus; /* Of int: the CPUs on which to open it. NULL for all. */
} EventEncoding;

/* Settings for one event alone, as in cpu-clock/freq=99,max-stack=2/. Each is 0 unless given. */
typedef struct {
    uint64_t period;
    uint64_t frequency;
    uint32_t stack_copy_size;
    uint16_t max_stack;
    bool has_call_graph;
    CallGraphMode call_graph;
    bool copies_only; /* The in-kernel unwinder is not to take over. */
    bool no_inherit;
} EventTerms;

typedef struct {
    char *name; /* As perf shows it: as it was typed, or SYSTEM:NAME for each match of a glob. */
    GArray *encodings; /* Of EventEncoding; at least one. */
    /* What modifiers and the event's kind set: the exclude_ bits, precise_ip, pinned, exclusive and
     * bp_type. All else is zero. */
    struct perf_event_attr attr;
    EventTerms terms;
    bool modes_given;  /* It has u, k or h, so it must not fall back to user mode alone. */
    bool most_precise; /* P: the highest precise_ip that the kernel accepts. */
    bool reads_group;  /* S: each sample carries its group's counts. */
    bool weak_group;   /* W: if the group cannot be opened, its members open alone. */
    bool per_cpu_only; /* An uncore event, which cannot follow a task. */

    /* For a group's leader, the size of the group, whose members follow it in the list. 1 for an
     * event on its own, and 0 for any other member. */
    uint32_t group_size;
    char *tracepoint; /* SYSTEM:NAME, whatever `name` is; NULL for other kinds. */
    char *filter;     /* For a tracepoint; NULL for none. */
    double scale;     /* Turns a count into `unit`; 1 without one. */
    char *unit;       /* NULL for none. */
} EventSpec;

/* An event on its own, with no encoding yet. */
EventSpec *event_spec_new(const char *name);
void event_spec_free(EventSpec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventSpec, event_spec_free)

/* An empty list of EventSpec, which owns them. */
GPtrArray *event_specs_new(void);

/* Appends the events of one -e. An error names the whole event, and the nearest match. */
bool event_specs_parse(GPtrArray *specs, const char *text, GError **error);

/* Gives a --filter to the events from `first` on, which must be tracepoints. Several are ANDed. */
bool event_specs_add_filter(GPtrArray *specs, guint first, const char *filter, GError **error);

/* From each tracepoint among them to its format, which the table owns. */
GHashTable *event_specs_formats(const GPtrArray *specs, const char *root);

/* The same as perf.data's tracing data. NULL if there are none. */
GBytes *event_specs_tracing_data(const GPtrArray *specs);

/* Whether it asks for the collector's CPU timers, which are no event of the kernel's. */
bool event_is_timer(const EventSpec *spec);

/* The field that perf calls "config", "config1" or "config2". NULL for any other name. */
uint64_t *event_encoding_field(EventEncoding *encoding, const char *name);

/* The encoding to open on this CPU, or NULL if there is none. */
const EventEncoding *event_spec_encoding_on(const EventSpec *spec, int cpu);

/* `spec->attr` with the encoding filled in. */
struct perf_event_attr event_spec_attr(const EventSpec *spec, const EventEncoding *encoding);

/* Its name with the modifier u, for when the kernel allows no more. Free it with g_free. */
char *event_name_in_user_mode(const EventSpec *spec);

/* Whether it would never fire if it were limited to user mode, as with context switches. */
bool event_fires_only_in_kernel(const EventSpec *spec);

static inline const EventSpec *event_spec_at(const GPtrArray *specs, guint index)
{
    return g_ptr_array_index(specs, index);
}

static inline const EventEncoding *event_spec_encoding(const EventSpec *spec, guint index)
{
    return &g_array_index(spec->encodings, EventEncoding, index);
}
