/* What a recording says of itself: its events, its machine and how the run went.
 * In a pipe or an unfinished file this arrives among the records, so it is complete only once they
 * have been read. Strings are NULL when absent, and untrusted. */
#pragma once

#include "base/arena.h"
#include "base/identity.h"
#include "base/table.h"
#include "perfdata/format.h"

typedef struct {
    struct perf_event_attr attr; /* In host order; fields that the file lacks are zero. */
    const char *name;            /* Never NULL. */
    /* The same for all core types of a hybrid CPU, as "cycles" for "cpu_atom/cycles/". */
    const char *common_name;
    uint32_t index;      /* In `Header.events`. */
    uint32_t group_size; /* Of the group that it leads, whose members follow it; else 0. */
    GArray *ids;         /* Of uint64_t: what records call this event. */
    bool is_helper; /* Its records are for an instrument, and are neither counted nor stored. */
} Event;

typedef struct {
    const char *path;
    BuildId id;
    uint16_t mode; /* PERF_RECORD_MISC_USER, _KERNEL and so on. */
} BuildIdEntry;

/* How sonde was asked to find stacks. Recordings store these numbers. */
typedef enum {
    CALL_GRAPH_NONE = 0,
    CALL_GRAPH_FRAME_POINTER = 1,
    CALL_GRAPH_DWARF = 2,
    CALL_GRAPH_BRANCHES = 3,
    CALL_GRAPH_IN_KERNEL = 4, /* Only of a run: the in-kernel unwinder, or else stack copies. */
} CallGraphMode;

/* The time that an event was enabled but had no hardware counter, and so took no samples. */
typedef struct {
    uint32_t event; /* Its index. */
    uint32_t thousandths;
} CounterWait;

/* What only sonde's recorder notes. */
typedef struct {
    uint32_t version; /* Of sonde's additions to the format; 0 in anyone else's file. */
    CallGraphMode call_graph;
    uint32_t stack_copy_size;
    const char *target; /* The command or the processes that were profiled, for people to read. */
    bool is_polled; /* A live stream of the library's, which has none of the commands' options. */

    bool finished; /* The recorder ended properly, and wrote the rest. */
    uint64_t elapsed_ns;
    uint64_t user_ns; /* The target's CPU time while it was sampled, by the kernel's accounts. */
    uint64_t system_ns;
    uint64_t lost_map_records;
    CounterWait counter_wait; /* Of the event that waited longest. */
    uint64_t walked_stacks; /* With CALL_GRAPH_IN_KERNEL: the user stacks that came by each path. */
    uint64_t copied_stacks;
    uint64_t dropped_samples; /* The kernel counted them as lost, though no ring was ever full. */
} RunNotes;

/* One moment, on the wall clock and on the clock that stamps the records. */
typedef struct {
    int32_t id;
    uint64_t wall_ns; /* 0 when the file does not say. */
    uint64_t reading_ns;
} ClockReference;

/* What a sample of a synthetic event may say beside its stack. Recordings store these numbers. */
typedef enum {
    DETAIL_STATE = 0,
    DETAIL_WAKER = 1,
    DETAIL_LOCK = 2,
    DETAIL_OPERATION = 3,
    DETAIL_PATH = 4,
    DETAIL_DESCRIPTOR = 5, /* In decimal. */
    DETAIL_SIZE = 6,       /* In decimal: the bytes of one call, rounded up to a power of two. */
    DETAIL_COUNT,
} DetailKey;

typedef struct {
    const char *values[DETAIL_COUNT]; /* NULL where there is none. */
} Details;

TABLE_DEFINE(DetailsTable, details_table, uint64_t, const Details *, hash_u64, TABLE_SAME)
TABLE_DEFINE(EventIdTable, event_id_table, uint64_t, Event *, hash_u64, TABLE_SAME)

typedef struct {
    bool swap; /* The file's byte order is not the host's. */
    bool is_pipe;
    const char *directory; /* For the directory format, its path. */
    uint64_t data_offset;
    uint64_t data_size;
    int64_t modified_ns; /* Of the file, since 1970. */

    GPtrArray *events; /* Of Event. */
    EventIdTable events_by_id;
    GArray *build_ids; /* Of BuildIdEntry. */

    const char *hostname;
    const char *os_release;
    const char *version;
    const char *arch;
    const char *cpu_description;
    const char *cpu_id;
    uint32_t cpus_online;
    uint32_t cpus_available;
    uint64_t total_memory_kb;
    GPtrArray *labels;          /* Of strings: the user's notes. */
    GPtrArray *command_line;    /* Of strings: the recorder's own. */
    uint64_t first_sample_time; /* Both 0 when the file does not say. */
    uint64_t last_sample_time;
    uint32_t compression_level; /* 0 when not compressed. */
    uint32_t compression_ratio;
    ClockReference clock;
    GBytes *tracing_data;   /* The formats of its tracepoints. */
    GPtrArray *field_notes; /* Of FieldNote. */

    DetailsTable details;

    RunNotes run;
    Arena arena; /* Holds the strings and events. */
} Header;

void header_init(Header *header);
void header_clear(Header *header);

/* The new event has a name made from its attribute, until a better one is known. */
Event *header_add_event(Header *header, const struct perf_event_attr *attr);
void header_add_event_id(Header *header, Event *event, uint64_t id);

void header_name_event(Header *header, Event *event, const char *name);

/* Takes over `data`. */
void header_set_tracing_data(Header *header, GBytes *data);

bool header_samples_kernel(const Header *header);

static inline Event *header_event(const Header *header, uint32_t index)
{
    return g_ptr_array_index(header->events, index);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Header, header_clear)
