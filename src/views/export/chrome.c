/* Chrome's trace events, for Perfetto. Perfetto draws no weighted samples from JSON, so a thread's
 * samples become nested slices, each lasting while its function stays on the stack. */
#include "views/export/formats.h"
#include "views/export/notation.h"

enum {
    SHORTEST_SPAN_NS = 1000,
};

typedef struct {
    const Journal *journal;
    Output *output;
    char **beginnings; /* By function: its events up to their phase. */

    char *thread;    /* What all the track's events say. */
    NodeId open;     /* The innermost slice that has begun. */
    uint64_t now;    /* Where the last sample ended. */
    uint64_t amount; /* Of the samples so far. */
    GArray *slices;  /* Of Slice, by depth. */
} Tracer;

typedef struct {
    NodeId node;
    uint64_t amount_before;
} Slice;

static void print_name(Output *output, const char *kind, int32_t pid, int32_t tid, const char *name)
{
    output_format(output,
                  ",\n{\"name\":\"%s_name\",\"ph\":\"M\",\"pid\":%d,\"tid\":%d,\"args\":{\"name\":",
                  kind, pid, tid);
    output_json_string(output, name);
    output_text(output, "}}");
}

static void name_thread(Output *output, TimelineThread thread)
{
    print_name(output, "process", thread.pid, thread.pid, thread.process_name);
    print_name(output, "thread", thread.pid, thread.tid, thread.name);
}

static void begin_event(const Tracer *tracer, NodeId node, const char *phase)
{
    output_text(tracer->output, tracer->beginnings[journal_node(tracer->journal, node)->function]);
    output_text(tracer->output, phase);
    output_text(tracer->output, tracer->thread);
    output_decimal(tracer->output, tracer->now, NS_DIGITS_OF_US);
}

/* A slice's length is its cost only if that is a time. */
static void end_slice(Tracer *tracer)
{
    const StackNode *node = journal_node(tracer->journal, tracer->open);
    const Metric *metric = journal_metric(tracer->journal, 0);
    begin_event(tracer, tracer->open, "E");
    if (metric->unit != UNIT_NANOSECONDS) {
        Slice slice = g_array_index(tracer->slices, Slice, node->depth);
        output_text(tracer->output, ",\"args\":{");
        output_json_string(tracer->output, metric->name);
        output_text(tracer->output, ":");
        output_decimal(tracer->output, tracer->amount - slice.amount_before, 0);
        output_text(tracer->output, "}");
    }
    output_text(tracer->output, "}");
    tracer->open = node->parent;
}

/* Ends and begins slices until `target` is the innermost. */
static void move_to(Tracer *tracer, NodeId target)
{
    const Journal *journal = tracer->journal;
    uint32_t depth = target == NO_NODE ? 0 : journal_node(journal, target)->depth + 1;
    g_array_set_size(tracer->slices, MAX(tracer->slices->len, depth));
    uint32_t shared = depth;
    /* A callee comes after its caller in the table, so the later of two is not their ancestor. */
    for (NodeId node = target; node != tracer->open;) {
        if (node == NO_NODE || (tracer->open != NO_NODE && tracer->open > node)) {
            end_slice(tracer);
        } else {
            g_array_index(tracer->slices, Slice, --shared).node = node;
            node = journal_node(journal, node)->parent;
        }
    }
    for (; shared < depth; shared++) {
        Slice *slice = &g_array_index(tracer->slices, Slice, shared);
        slice->amount_before = tracer->amount;
        begin_event(tracer, slice->node, "B");
        output_text(tracer->output, "}");
    }
    tracer->open = target;
}

/* A sample stands for the span that it ends. A gap of under half of that is the clock's jitter. */
static void add_sample(Tracer *tracer, Entry entry)
{
    const Journal *journal = tracer->journal;
    uint64_t since = entry.time - MIN(tracer->now, entry.time);
    uint64_t span = entry.weight;
    if (journal_metric(journal, 0)->unit != UNIT_NANOSECONDS) {
        uint64_t usual = event_interval_ns(profile_event(journal->catalog->profile, entry.event));
        span = MAX(since <= 2 * usual ? since : usual, SHORTEST_SPAN_NS);
    }
    if (since > span && (since - span > span / 2 || tracer->open == NO_NODE)) {
        move_to(tracer, NO_NODE);
        tracer->now = entry.time - span;
    }
    move_to(tracer, entry.node);
    tracer->now += span;
    tracer->amount += entry.weight;
}

static void print_track(Tracer *tracer, const Track *track)
{
    TimelineThread thread = track_thread(track);
    name_thread(tracer->output, thread);
    g_autofree char *text =
        g_strdup_printf("\",\"pid\":%d,\"tid\":%d,\"ts\":", thread.pid, thread.tid);
    tracer->thread = text;
    tracer->now = 0;
    for (uint32_t row = 0; row < track->rows->len; row++)
        add_sample(tracer, journal_entry(tracer->journal, track, row));
    move_to(tracer, NO_NODE);
    tracer->thread = NULL;
}

static char *spell_beginning(const JournalFunction *function)
{
    g_auto(Output) text = {0};
    output_init(&text, -1, NULL);
    output_text(&text, ",\n{\"name\":");
    output_json_string(&text, function->label);
    output_json_member(&text, "cat", code_kind_name(code_kind(function->function)));
    output_text(&text, ",\"ph\":\"");
    return g_strndup(text.buffer->str, text.buffer->len);
}

static void print_mark_edge(Output *output, const Timeline *timeline, uint32_t index, char phase)
{
    const Mark *mark = &g_array_index(timeline->marks, Mark, index);
    const TimelineThread *thread = timeline_thread(timeline, mark->thread);
    output_format(output, ",\n{\"ph\":\"%c\",\"id\":%u,\"pid\":%d,\"tid\":%d,\"ts\":", phase,
                  index + 1, thread->pid, thread->tid);
    output_decimal(output, phase == 'e' ? mark->end : mark->start, NS_DIGITS_OF_US);
    output_json_member(output, "name", mark->name);
    output_json_member(output, "cat", *mark->group ? mark->group : "mark");
    if (phase != 'e') {
        output_format(output, ",\"args\":{\"tid\":%d", thread->tid);
        if (*mark->detail)
            output_json_member(output, "detail", mark->detail);
        output_text(output, "}");
    }
    output_text(output, "}");
}

/* They are asynchronous events, since they need not nest with the functions. */
static void print_marks(const Journal *journal, Output *output)
{
    const Timeline *timeline = journal->catalog->profile->timeline;
    g_autofree bool *is_named = g_new0(bool, timeline->threads->len + 1);
    for (uint32_t i = 0; i < timeline->marks->len; i++) {
        const Mark *mark = &g_array_index(timeline->marks, Mark, i);
        if (!journal_keeps_process(journal, timeline_thread(timeline, mark->thread)->pid))
            continue;
        if (!is_named[mark->thread])
            name_thread(output, *timeline_thread(timeline, mark->thread));
        is_named[mark->thread] = true;
        print_mark_edge(output, timeline, i, mark->end > mark->start ? 'b' : 'n');
        if (mark->end > mark->start)
            print_mark_edge(output, timeline, i, 'e');
    }
}

static void print_counter(const CounterSeries *series, Output *output)
{
    print_name(output, "process", series->pid, series->pid, counter_owner(series));
    for (uint32_t i = 0; i < series->points->len; i++) {
        CounterPoint point = g_array_index(series->points, CounterPoint, i);
        output_format(output, ",\n{\"ph\":\"C\",\"pid\":%d,\"tid\":%d,\"ts\":", series->pid,
                      series->pid);
        output_decimal(output, point.time, NS_DIGITS_OF_US);
        output_json_member(output, "name", series->name);
        output_format(output, ",\"args\":{\"%s\":%.15g}}", counter_unit_word(series->unit),
                      point.value);
    }
}

void chrome_print(const Journal *journal, Output *output)
{
    const Profile *profile = journal->catalog->profile;
    output_text(output, "{\"otherData\":{\"version\":\"sonde " SONDE_VERSION "\"");
    output_json_member(output, "target", profile_title(profile));
    output_text(output, "},\"traceEvents\":[\n"
                        "{\"name\":\"process_sort_index\",\"ph\":\"M\",\"pid\":0,\"tid\":0,"
                        "\"args\":{\"sort_index\":-1}}");
    g_auto(GStrv) beginnings = g_new0(char *, journal->functions->len + 1);
    for (uint32_t i = 0; i < journal->functions->len; i++)
        beginnings[i] = spell_beginning(journal_function(journal, i));
    g_autoptr(GArray) slices = g_array_new(FALSE, TRUE, sizeof(Slice));
    Tracer tracer = {journal, output, beginnings, .open = NO_NODE, .slices = slices};
    for (uint32_t i = 0; i < journal->tracks->len; i++)
        print_track(&tracer, journal_track(journal, i));
    print_marks(journal, output);
    for (uint32_t i = 0; i < profile->timeline->counters->len; i++) {
        const CounterSeries *series = &g_array_index(profile->timeline->counters, CounterSeries, i);
        if (journal_keeps_process(journal, series->pid))
            print_counter(series, output);
    }
    output_text(output, "\n]}\n");
}
