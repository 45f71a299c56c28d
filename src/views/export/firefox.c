/* The Firefox Profiler's processed format, version 56, which later viewers upgrade. Each thread has
 * tables of its own, written as columns, and all share the strings. */
#include "views/export/formats.h"
#include "views/export/notation.h"

#define NOTHING UINT32_MAX

enum {
    PHASE_INSTANT = 0,
    PHASE_INTERVAL = 1,
    RESOURCE_LIBRARY = 1,
    GUID_SIZE = 16,
    NS_PER_US = 1000,
};

/* One of the viewer's threads. */
typedef struct {
    TimelineThread thread;
    const Track *track; /* May be NULL. */
    bool is_repeat;     /* An earlier one has its ids. */
    GArray *markers;    /* Of Marker. */
} Lane;

typedef struct {
    uint64_t start;
    uint64_t end;
    const Mark *mark; /* One of these two. */
    const CounterSeries *series;
    double value;
} Marker;

/* The part of one of the journal's tables that a thread uses. */
typedef struct {
    uint32_t *numbers; /* By the journal's index: the thread's own, plus one. */
    GArray *members;   /* Of uint32_t: the journal's indices. */
} Subset;

TABLE_DEFINE(LaneTable, lane_table, uint64_t, uint32_t, hash_u64, TABLE_SAME)
TABLE_DEFINE(StringTable, string_table, const char *, uint32_t, hash_string, TABLE_SAME_STRING)

typedef struct {
    const Journal *journal;
    Output *output;
    uint64_t origin; /* Times count from here. */
    GArray *lanes;
    LaneTable lane_of_thread;
    StringTable string_numbers;
    GPtrArray *strings;
    Subset nodes;
    Subset functions;
    Subset objects;
} Printer;

/* `,"name":[...]`, where `statement` prints the item `i`. */
#define COLUMN(output, name, count, statement)                                                     \
    do {                                                                                           \
        output_text((output), ",\"" name "\":[");                                                  \
        for (uint32_t i = 0; i < (count); i++) {                                                   \
            output_comma((output), i);                                                             \
            statement;                                                                             \
        }                                                                                          \
        output_text((output), "]");                                                                \
    } while (0)

static void begin_table(Output *output, const char *name, uint32_t count)
{
    output_format(output, ",\n\"%s\":{\"length\":%u", name, count);
}

static void print_constant(Output *output, const char *name, uint32_t count, const char *value)
{
    output_format(output, ",\"%s\":[", name);
    for (uint32_t i = 0; i < count; i++) {
        output_comma(output, i);
        output_text(output, value);
    }
    output_text(output, "]");
}

static void print_string(Printer *printer, const char *text)
{
    bool added;
    StringTableSlot *slot = string_table_insert(&printer->string_numbers, text, &added);
    if (added) {
        slot->value = printer->strings->len;
        g_ptr_array_add(printer->strings, (char *)text);
    }
    output_decimal(printer->output, slot->value, 0);
}

static void print_time(const Printer *printer, uint64_t time)
{
    output_decimal(printer->output, time - MIN(printer->origin, time), NS_DIGITS_OF_MS);
}

static Subset subset_make(uint32_t size)
{
    return (Subset){g_new0(uint32_t, size + 1), g_array_new(FALSE, FALSE, sizeof(uint32_t))};
}

/* False if it was there already, or is nothing. */
static bool subset_add(Subset *subset, uint32_t index)
{
    if (index == NOTHING || subset->numbers[index])
        return false;
    g_array_append_val(subset->members, index);
    subset->numbers[index] = subset->members->len;
    return true;
}

static uint32_t subset_member(const Subset *subset, uint32_t number)
{
    return g_array_index(subset->members, uint32_t, number);
}

static void subset_empty(Subset *subset)
{
    for (uint32_t i = 0; i < subset->members->len; i++)
        subset->numbers[subset_member(subset, i)] = 0;
    g_array_set_size(subset->members, 0);
}

static void subset_clear(Subset *subset)
{
    g_free(subset->numbers);
    g_array_unref(subset->members);
}

static inline void print_member(Output *output, const Subset *subset, uint32_t index,
                                const char *nothing)
{
    if (index == NOTHING)
        output_text(output, nothing);
    else
        output_decimal(output, subset->numbers[index] - 1, 0);
}

static int compare_indices(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static void gather_tables(Printer *printer, const Track *track)
{
    const Journal *journal = printer->journal;
    Subset *nodes = &printer->nodes;
    subset_empty(nodes);
    subset_empty(&printer->functions);
    subset_empty(&printer->objects);
    for (uint32_t row = 0; track && row < track->rows->len; row++) {
        for (NodeId id = journal_entry(journal, track, row).node; subset_add(nodes, id);) {
            const StackNode *node = journal_node(journal, id);
            if (subset_add(&printer->functions, node->function))
                subset_add(&printer->objects, journal_function(journal, node->function)->object);
            id = node->parent;
        }
    }
    /* A stack must come after its prefix, as it does in the journal. */
    g_array_sort(nodes->members, compare_indices);
    for (uint32_t i = 0; i < nodes->members->len; i++)
        nodes->numbers[subset_member(nodes, i)] = i + 1;
}

static void print_delta(Output *output, uint64_t time, uint64_t *last)
{
    output_decimal(output, time - MIN(*last, time), NS_DIGITS_OF_MS);
    *last = MAX(*last, time);
}

static bool is_cpu_time(const Journal *journal, const Track *track, EventId event)
{
    return journal_metric(journal, track->metric)->unit == UNIT_NANOSECONDS &&
           profile_event(journal->catalog->profile, event)->cpu_ns > 0;
}

static void print_cpu_time(const Journal *journal, const Track *track, uint32_t row, Output *output)
{
    Entry entry = journal_entry(journal, track, row);
    output_decimal(output, is_cpu_time(journal, track, entry.event) ? entry.weight / NS_PER_US : 0,
                   0);
}

/* From this column the viewer draws how busy the thread was. */
static void print_cpu_times(const Journal *journal, const Track *track, Output *output)
{
    const GArray *terms = journal_metric(journal, track->metric)->terms;
    bool has_any = false;
    for (guint i = 0; i < terms->len; i++)
        has_any |= is_cpu_time(journal, track, g_array_index(terms, MetricTerm, i).event);
    if (has_any)
        COLUMN(output, "threadCPUDelta", track->rows->len,
               print_cpu_time(journal, track, i, output));
}

static void print_samples(Printer *printer, const Track *track)
{
    static const char *const weight_types[] = {
        [UNIT_COUNT] = "samples",
        [UNIT_NANOSECONDS] = "tracing-ms",
        [UNIT_BYTES] = "bytes",
    };
    const Journal *journal = printer->journal;
    Output *output = printer->output;
    uint32_t count = track ? track->rows->len : 0;
    Unit unit = track ? journal_metric(journal, track->metric)->unit : UNIT_COUNT;
    unsigned digits = unit == UNIT_NANOSECONDS ? NS_DIGITS_OF_MS : 0;
    uint64_t last = printer->origin;
    begin_table(output, "samples", count);
    output_json_member(output, "weightType", weight_types[unit]);
    COLUMN(output, "stack", count,
           print_member(output, &printer->nodes, journal_entry(journal, track, i).node, "null"));
    COLUMN(output, "timeDeltas", count,
           print_delta(output, journal_entry(journal, track, i).time, &last));
    COLUMN(output, "weight", count,
           output_decimal(output, journal_entry(journal, track, i).weight, digits));
    if (track)
        print_cpu_times(journal, track, output);
    output_text(output, "}");
}

static const StackNode *own_node(const Printer *printer, uint32_t number)
{
    return journal_node(printer->journal, subset_member(&printer->nodes, number));
}

static const JournalFunction *own_function(const Printer *printer, uint32_t number)
{
    return journal_function(printer->journal, subset_member(&printer->functions, number));
}

/* A frame is a function, and has its number. */
static void print_stacks(Printer *printer)
{
    Output *output = printer->output;
    uint32_t count = printer->nodes.members->len;
    begin_table(output, "stackTable", count);
    COLUMN(output, "prefix", count,
           print_member(output, &printer->nodes, own_node(printer, i)->parent, "null"));
    COLUMN(output, "frame", count,
           print_member(output, &printer->functions, own_node(printer, i)->function, "null"));
    output_text(output, "}");

    count = printer->functions.members->len;
    begin_table(output, "frameTable", count);
    COLUMN(output, "func", count, output_decimal(output, i, 0));
    COLUMN(output, "category", count,
           output_decimal(output, code_kind(own_function(printer, i)->function), 0));
    COLUMN(output, "subcategory", count,
           output_decimal(output, own_function(printer, i)->function->inlined, 0));
    print_constant(output, "address", count, "-1");
    print_constant(output, "inlineDepth", count, "0");
    print_constant(output, "nativeSymbol", count, "null");
    print_constant(output, "innerWindowID", count, "null");
    print_constant(output, "line", count, "null");
    print_constant(output, "column", count, "null");
    output_text(output, "}");
}

static void print_functions(Printer *printer)
{
    Output *output = printer->output;
    const Subset *objects = &printer->objects;
    uint32_t count = printer->functions.members->len;
    begin_table(output, "funcTable", count);
    COLUMN(output, "name", count, print_string(printer, own_function(printer, i)->label));
    COLUMN(output, "resource", count,
           print_member(output, objects, own_function(printer, i)->object, "-1"));
    print_constant(output, "isJS", count, "false");
    print_constant(output, "relevantForJS", count, "false");
    print_constant(output, "fileName", count, "null");
    print_constant(output, "lineNumber", count, "null");
    print_constant(output, "columnNumber", count, "null");
    output_text(output, "}");

    count = objects->members->len;
    void **all = printer->journal->objects->pdata;
    begin_table(output, "resourceTable", count);
    COLUMN(output, "lib", count, output_decimal(output, subset_member(objects, i), 0));
    COLUMN(output, "name", count,
           print_string(printer, object_short_name(all[subset_member(objects, i)])));
    COLUMN(output, "type", count, output_decimal(output, RESOURCE_LIBRARY, 0));
    print_constant(output, "host", count, "null");
    output_text(output, "},\"nativeSymbols\":{\"length\":0,\"libIndex\":[],\"address\":[],"
                        "\"name\":[],\"functionSize\":[]}");
}

static void print_marker_data(Output *output, const Marker *marker)
{
    if (marker->series) {
        output_format(output, "{\"type\":\"counter-%u\",\"value\":%.15g}", marker->series->unit,
                      marker->value);
        return;
    }
    output_text(output, "{\"type\":\"mark\"");
    if (*marker->mark->group)
        output_json_member(output, "group", marker->mark->group);
    if (*marker->mark->detail)
        output_json_member(output, "detail", marker->mark->detail);
    output_text(output, "}");
}

static void print_markers(Printer *printer, const Marker *markers, uint32_t count)
{
    Output *output = printer->output;
    begin_table(output, "markers", count);
    COLUMN(
        output, "name", count,
        print_string(printer, markers[i].mark ? markers[i].mark->name : markers[i].series->name));
    COLUMN(output, "startTime", count, print_time(printer, markers[i].start));
    COLUMN(output, "endTime", count, print_time(printer, markers[i].end));
    COLUMN(output, "phase", count,
           output_decimal(output,
                          markers[i].end > markers[i].start ? PHASE_INTERVAL : PHASE_INSTANT, 0));
    COLUMN(output, "data", count, print_marker_data(output, &markers[i]));
    print_constant(output, "category", count, "0");
    output_text(output, "}");
}

static void print_lane(Printer *printer, uint32_t index)
{
    Output *output = printer->output;
    const Lane *lane = &g_array_index(printer->lanes, Lane, index);
    g_autofree char *name =
        lane->track ? track_name(printer->journal, lane->track) : g_strdup(lane->thread.name);
    output_format(output, "\n{\"pid\":\"%d\",\"tid\":", lane->thread.pid);
    if (lane->is_repeat)
        output_format(output, "\"%d.%u\"", lane->thread.tid, index);
    else
        output_number(output, lane->thread.tid, 0, ' ');
    output_json_member(output, "name", name);
    output_json_member(output, "processName", lane->thread.process_name);
    output_format(output,
                  ",\"isMainThread\":%s,\"processType\":\"default\",\"processStartupTime\":0,"
                  "\"processShutdownTime\":null,\"registerTime\":0,\"unregisterTime\":null,"
                  "\"pausedRanges\":[],\"showMarkersInTimeline\":true",
                  lane->thread.pid == lane->thread.tid && !lane->is_repeat ? "true" : "false");
    gather_tables(printer, lane->track);
    print_samples(printer, lane->track);
    print_stacks(printer);
    print_functions(printer);
    print_markers(printer, (const Marker *)lane->markers->data, lane->markers->len);
    output_text(output, "}");
}

/* A track always gets a new one. */
static uint32_t find_lane(Printer *printer, TimelineThread thread, const Track *track)
{
    bool added;
    LaneTableSlot *slot = lane_table_insert(
        &printer->lane_of_thread, (uint64_t)thread.pid << 32 | (uint32_t)thread.tid, &added);
    if (added)
        slot->value = printer->lanes->len;
    if (added || track) {
        Lane lane = {thread, track, !added, g_array_new(FALSE, FALSE, sizeof(Marker))};
        g_array_append_val(printer->lanes, lane);
    }
    return slot->value;
}

static void add_marker(Printer *printer, uint32_t lane, Marker marker)
{
    g_array_append_val(g_array_index(printer->lanes, Lane, lane).markers, marker);
}

static void gather_lanes(Printer *printer)
{
    const Journal *journal = printer->journal;
    const Timeline *timeline = journal->catalog->profile->timeline;
    for (uint32_t i = 0; i < journal->tracks->len; i++)
        find_lane(printer, track_thread(journal_track(journal, i)), journal_track(journal, i));
    for (uint32_t i = 0; i < timeline->marks->len; i++) {
        const Mark *mark = &g_array_index(timeline->marks, Mark, i);
        const TimelineThread *thread = timeline_thread(timeline, mark->thread);
        if (journal_keeps_process(journal, thread->pid))
            add_marker(printer, find_lane(printer, *thread, NULL),
                       (Marker){mark->start, mark->end, mark});
    }
}

/* The viewer's counters hold changes. */
static void print_memory(const Printer *printer, const CounterSeries *series, uint32_t lane)
{
    Output *output = printer->output;
    const CounterPoint *points = (const CounterPoint *)series->points->data;
    output_format(output, "{\"category\":\"Memory\",\"pid\":\"%d\",\"mainThreadIndex\":%u",
                  series->pid, lane);
    output_json_member(output, "name", series->name);
    output_json_member(output, "description", series->name);
    begin_table(output, "samples", series->points->len);
    COLUMN(output, "time", series->points->len, print_time(printer, points[i].time));
    COLUMN(output, "count", series->points->len,
           output_format(output, "%.15g",
                         CLAMP(points[i].value - (i ? points[i - 1].value : 0), -0x1p63, 0x1p63)));
    output_text(output, "}}");
}

/* The viewer draws only the few kinds of counter that it knows, but any markers as a graph. */
static void print_counters(Printer *printer)
{
    const GArray *counters = printer->journal->catalog->profile->timeline->counters;
    output_text(printer->output, ",\n\"counters\":[");
    for (uint32_t i = 0, printed = 0; i < counters->len; i++) {
        const CounterSeries *series = &g_array_index(counters, CounterSeries, i);
        if (!journal_keeps_process(printer->journal, series->pid))
            continue;
        const char *owner = counter_owner(series);
        uint32_t lane =
            find_lane(printer, (TimelineThread){series->pid, series->pid, owner, owner}, NULL);
        if (series->id == COUNTER_RESIDENT) {
            output_comma(printer->output, printed++);
            print_memory(printer, series, lane);
            continue;
        }
        const CounterPoint *points = (const CounterPoint *)series->points->data;
        for (uint32_t at = 0; at < series->points->len; at++) {
            uint64_t end = points[MIN(at + 1, series->points->len - 1)].time;
            add_marker(printer, lane,
                       (Marker){points[at].time, end, NULL, series, points[at].value});
        }
    }
    output_text(printer->output, "]");
}

static void print_schemas(Output *output)
{
    output_text(output,
                ",\"markerSchema\":[{\"name\":\"mark\",\"chartLabel\":\"{marker.name}\","
                "\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"],\"fields\":["
                "{\"key\":\"group\",\"label\":\"Group\",\"format\":\"string\",\"searchable\":true},"
                "{\"key\":\"detail\",\"label\":\"Detail\",\"format\":\"string\","
                "\"searchable\":true}]}");
    for (CounterUnit unit = 0; unit < COUNTER_UNIT_COUNT; unit++)
        output_format(output,
                      ",{\"name\":\"counter-%u\",\"display\":[],\"fields\":[{\"key\":\"value\","
                      "\"label\":\"%s\",\"format\":\"%s\"}],"
                      "\"graphs\":[{\"key\":\"value\",\"type\":\"bar\"}]}",
                      unit, counter_unit_word(unit), unit == COUNTER_BYTES ? "bytes" : "decimal");
    output_text(output, "]");
}

static void print_meta(const Printer *printer)
{
    static const char *const colours[CODE_KIND_COUNT] = {
        [CODE_UNKNOWN] = "grey",
        [CODE_USER] = "yellow",
        [CODE_KERNEL] = "orange",
        [CODE_GENERATED] = "green",
    };
    const Journal *journal = printer->journal;
    const Profile *profile = journal->catalog->profile;
    const Header *header = recording_header(profile_recording(profile));
    Output *output = printer->output;
    output_text(
        output,
        "{\"meta\":{\"version\":31,\"preprocessedProfileVersion\":56,"
        "\"processType\":0,\"stackwalk\":1,\"symbolicated\":true,"
        "\"symbolicationNotSupported\":true,\"usesOnlyOneStackType\":true,"
        "\"sourceCodeIsNotOnSearchfox\":true,\"importedFrom\":\"sonde\","
        "\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"µs\"}");
    output_json_member(output, "product", profile_title(profile));
    if (header->os_release)
        output_json_member(output, "oscpu", header->os_release);
    output_text(output, ",\"startTime\":");
    output_decimal(output, profile_wall_ns(profile, printer->origin), NS_DIGITS_OF_MS);
    output_text(output, ",\"interval\":");
    const ProfileEvent *event =
        journal->metrics->len ? metric_first_event(journal_metric(journal, 0), profile) : NULL;
    output_decimal(output, event_interval_ns(event), NS_DIGITS_OF_MS);
    COLUMN(output, "categories", CODE_KIND_COUNT,
           output_format(
               output,
               "{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\",\"Inlined\"]}",
               code_kind_name(i), colours[i]));
    print_schemas(output);
    output_text(output, "}");
}

/* Breakpad's id is the start of the build id read as a little-endian GUID, and then a zero. */
static void print_library(Output *output, Object *object)
{
    static const uint8_t order[GUID_SIZE] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    const BuildId *id = object_build_id(object);
    output_text(output, "\n{\"arch\":\"\",\"breakpadId\":\"");
    for (size_t i = 0; i < GUID_SIZE; i++)
        output_format(output, "%02X", id->bytes[order[i]]);
    output_text(output, "0\"");
    output_json_member(output, "codeId", build_id_text(id).text);
    output_json_member(output, "name", object_short_name(object));
    output_json_member(output, "debugName", object_short_name(object));
    output_json_member(output, "path", object_key(object)->path);
    output_json_member(output, "debugPath", object_key(object)->path);
    output_text(output, "}");
}

static uint64_t earliest_time(const Profile *profile)
{
    uint64_t other = profile->timeline->first_time;
    return profile->chunks->len && (!other || profile->first_time < other) ? profile->first_time
                                                                           : other;
}

void firefox_print(const Journal *journal, Output *output)
{
    g_autoptr(GArray) lanes = g_array_new(FALSE, FALSE, sizeof(Lane));
    g_autoptr(GPtrArray) strings = g_ptr_array_new();
    Printer printer = {
        .journal = journal,
        .output = output,
        .origin = earliest_time(journal->catalog->profile),
        .lanes = lanes,
        .strings = strings,
        .nodes = subset_make(journal->nodes->len),
        .functions = subset_make(journal->functions->len),
        .objects = subset_make(journal->objects->len),
    };
    gather_lanes(&printer);
    print_meta(&printer);
    COLUMN(output, "libs", journal->objects->len,
           print_library(output, journal->objects->pdata[i]));
    print_counters(&printer);
    COLUMN(output, "threads", lanes->len, print_lane(&printer, i));
    output_text(output, ",\n\"shared\":{\"stringArray\":[");
    for (uint32_t i = 0; i < strings->len; i++) {
        output_comma(output, i);
        output_json_string(output, strings->pdata[i]);
    }
    output_text(output, "]}}\n");

    for (uint32_t i = 0; i < lanes->len; i++)
        g_array_unref(g_array_index(lanes, Lane, i).markers);
    lane_table_clear(&printer.lane_of_thread);
    string_table_clear(&printer.string_numbers);
    subset_clear(&printer.nodes);
    subset_clear(&printer.functions);
    subset_clear(&printer.objects);
}
