/* The Firefox Profiler's processed format, version 56, which later viewers upgrade. Each thread has
 * tables of its own, written as columns, and all share the strings. */
#include "views/export/firefox_samples.h"
#include "views/export/formats.h"

enum {
    PHASE_INSTANT = 0,
    PHASE_INTERVAL = 1,
    GUID_SIZE = 16,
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

TABLE_DEFINE(LaneTable, lane_table, uint64_t, uint32_t, hash_u64, TABLE_SAME)

typedef struct {
    const Journal *journal;
    Output *output;
    uint64_t origin; /* Times count from here. */
    GArray *lanes;
    LaneTable lane_of_thread;
    FirefoxStrings *strings;
    SamplePrinter *samples;
} Printer;

static void print_time(const Printer *printer, uint64_t time)
{
    output_decimal(printer->output, time - MIN(printer->origin, time), NS_DIGITS_OF_MS);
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
    firefox_begin_table(output, "markers", count);
    COLUMN(output, "name", count,
           firefox_print_string(output, printer->strings,
                                markers[i].mark ? markers[i].mark->name : markers[i].series->name));
    COLUMN(output, "startTime", count, print_time(printer, markers[i].start));
    COLUMN(output, "endTime", count, print_time(printer, markers[i].end));
    COLUMN(output, "phase", count,
           output_decimal(output,
                          markers[i].end > markers[i].start ? PHASE_INTERVAL : PHASE_INSTANT, 0));
    COLUMN(output, "data", count, print_marker_data(output, &markers[i]));
    firefox_constant_column(output, "category", count, "0");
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
    sample_printer_print(printer->samples, lane->track);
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
    firefox_begin_table(output, "samples", series->points->len);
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
    g_autoptr(FirefoxStrings) strings = firefox_strings_new();
    uint64_t origin = earliest_time(journal->catalog->profile);
    g_autoptr(SamplePrinter) samples = sample_printer_new(journal, origin, strings, output);
    Printer printer = {
        .journal = journal,
        .output = output,
        .origin = origin,
        .lanes = lanes,
        .strings = strings,
        .samples = samples,
    };
    gather_lanes(&printer);
    print_meta(&printer);
    COLUMN(output, "libs", journal->objects->len,
           print_library(output, journal->objects->pdata[i]));
    print_counters(&printer);
    COLUMN(output, "threads", lanes->len, print_lane(&printer, i));
    output_text(output, ",\n\"shared\":{\"stringArray\":");
    firefox_print_strings(output, strings);
    output_text(output, "}}\n");

    for (uint32_t i = 0; i < lanes->len; i++)
        g_array_unref(g_array_index(lanes, Lane, i).markers);
    lane_table_clear(&printer.lane_of_thread);
}
