#include "views/text/script.h"

#include "query/lens_replay.h"
#include "views/text/header.h"

#define PLACE_FIELDS (FIELD_IP | FIELD_SYM | FIELD_SYMOFF | FIELD_DSO | FIELD_DSOFF | FIELD_SRCLINE)

enum {
    ADDRESS_WIDTH = 16,
    COMM_WIDTH = 16,
    ID_WIDTH = 7,
    NS_PER_SECOND = 1000000000,
};

/* A frame is formatted once for each way that it is shown. */
typedef struct {
    FrameId frame;
    uint32_t fields;
    bool past_call; /* The address shown is one beyond the place that was looked up. */
    bool in_chain;
} TextKey;

/* What follows the address on each of a frame's lines. */
typedef struct {
    struct {
        const char *text;
        size_t size;
    } * lines;
    uint32_t count;
} FrameText;

static uint64_t hash_key(TextKey key)
{
    return hash_pair(key.fields << 2 | key.past_call << 1 | key.in_chain, key.frame);
}

static bool same_key(TextKey a, TextKey b)
{
    return a.frame == b.frame && a.fields == b.fields && a.past_call == b.past_call &&
           a.in_chain == b.in_chain;
}

TABLE_DEFINE(FrameTexts, frame_texts, TextKey, FrameText, hash_key, same_key)

typedef struct {
    Recording *recording;
    const ScriptOptions *options;
    Output *output;
    bool started;
    uint32_t events_measured;
    int event_width;
    FrameTexts texts;
    Arena arena;
} Script;

static void append_name(GString *line, const char *name)
{
    g_autofree char *text = printable(name);
    g_string_append(line, text);
}

static void append_object(GString *line, Frame frame, TextKey key)
{
    g_string_append(line, " (");
    append_name(line, frame.object ? object_key(frame.object)->path : "[unknown]");
    if (frame.object && (key.fields & FIELD_DSOFF))
        g_string_append_printf(line, "+0x%" G_GINT64_MODIFIER "x", frame.offset + key.past_call);
    g_string_append_c(line, ')');
}

static void append_source_line(GString *line, const Site *site)
{
    g_string_append(line, "\n  ");
    const char *slash = site->file ? strrchr(site->file, '/') : NULL;
    const char *file = slash ? slash + 1 : site->file;
    append_name(line, file ? file : "??");
    g_string_append_printf(line, ":%u", site->line);
}

static FrameText format_frame(Script *script, TextKey key)
{
    FrameTable *frames = recording_frames(script->recording);
    Frame frame = frame_table_frame(frames, key.frame);
    Sites sites = frame_table_sites(frames, key.frame);
    const Function *real = frame_table_function(frames, sites.sites[sites.count - 1].function);

    FrameText text = {.count = key.in_chain ? sites.count : 1};
    text.lines = arena_alloc(&script->arena, text.count * sizeof *text.lines);
    for (uint32_t i = 0; i < text.count; i++) {
        const Site *site = &sites.sites[i];
        const Function *function =
            key.in_chain ? frame_table_function(frames, site->function) : real;
        g_autoptr(GString) line = g_string_new(NULL);
        if (key.fields & FIELD_SYM) {
            g_string_append_c(line, ' ');
            append_name(line, function->name);
            if ((key.fields & FIELD_SYMOFF) && real->symbol)
                g_string_append_printf(line, "+0x%" G_GINT64_MODIFIER "x",
                                       frame.offset + key.past_call - real->symbol->offset);
        }
        if ((key.fields & (FIELD_DSO | FIELD_DSOFF)) && !function->inlined)
            append_object(line, frame, key);
        if ((key.fields & FIELD_SRCLINE) && frame.kind != FRAME_TRUNCATED)
            append_source_line(line, site);
        g_string_append(line, function->inlined ? " (inlined)\n" : "\n");
        text.lines[i].text = arena_copy(&script->arena, line->str, line->len);
        text.lines[i].size = line->len;
    }
    return text;
}

static void print_frame(Script *script, TextKey key, uint64_t address)
{
    bool added;
    FrameTextsSlot *slot = frame_texts_insert(&script->texts, key, &added);
    if (added)
        slot->value = format_frame(script, key);

    char start[1 + ADDRESS_WIDTH];
    memset(start, ' ', sizeof start);
    start[0] = key.in_chain ? '\t' : ' ';
    char *digit = start + sizeof start;
    do {
        *--digit = "0123456789abcdef"[address & 15];
        address >>= 4;
    } while (address);
    size_t start_size = key.fields & FIELD_IP ? sizeof start : key.in_chain;

    for (uint32_t i = 0; i < slot->value.count; i++) {
        output_bytes(script->output, start, start_size);
        output_bytes(script->output, slot->value.lines[i].text, slot->value.lines[i].size);
    }
}

static void print_chain(Script *script, const Hit *hit, const FrameId *frames, uint32_t depth,
                        uint32_t fields)
{
    output_text(script->output, "\n");
    for (uint32_t i = 0; i < depth; i++) {
        StackFrame frame = i < hit->stack->depth ? hit->stack->frames[i] : (StackFrame){0};
        /* As perf does, a caller from a stack copy is shown within its call instruction. */
        bool within_call = frame.is_return && hit->unwound && frame.kind == FRAME_USER;
        TextKey key = {frames[i], fields, frame.is_return && !within_call, .in_chain = true};
        print_frame(script, key, frame.address - within_call);
    }
    output_text(script->output, "\n");
}

static void print_task(Output *output, const Hit *hit, uint32_t fields, bool has_chain)
{
    if (fields & FIELD_COMM) {
        output_name(output, hit->comm, has_chain ? 0 : COMM_WIDTH);
        output_text(output, " ");
    }
    const Record *record = hit->record;
    if (fields & (FIELD_PID | FIELD_TID))
        output_number(output, fields & FIELD_PID ? record->pid : record->tid, ID_WIDTH, ' ');
    if ((fields & FIELD_PID) && (fields & FIELD_TID)) {
        output_text(output, "/");
        output_number(output, record->tid, -ID_WIDTH, ' ');
    }
    if (fields & (FIELD_PID | FIELD_TID))
        output_text(output, " ");
    if (fields & FIELD_CPU) {
        output_text(output, "[");
        output_number(output, record->cpu, 3, '0');
        output_text(output, "] ");
    }
}

static void print_time(Output *output, uint64_t time, bool nanoseconds)
{
    int64_t fraction = (int64_t)(time % NS_PER_SECOND);
    output_number(output, (int64_t)(time / NS_PER_SECOND), 5, ' ');
    output_text(output, ".");
    output_number(output, nanoseconds ? fraction : fraction / 1000, nanoseconds ? 9 : 6, '0');
    output_text(output, ": ");
}

static int event_width(Script *script)
{
    const Header *header = recording_header(script->recording);
    for (; script->events_measured < header->events->len; script->events_measured++) {
        size_t width = strlen(header_event(header, script->events_measured)->common_name);
        script->event_width = MAX(script->event_width, (int)MIN(width, 200));
    }
    return script->event_width;
}

/* A pipe or an unfinished file describes itself in its first records, so the header waits. */
static void start(Script *script)
{
    if (!script->started && script->options->header)
        header_print(script->output, recording_header(script->recording));
    script->started = true;
}

static void print_details(Output *output, const Details *details)
{
    for (DetailKey key = 0; details && key < DETAIL_COUNT; key++) {
        if (!details->values[key])
            continue;
        output_format(output, "%s=", dimensions[DIMENSION_STATE + key].name);
        output_name(output, details->values[key], 0);
        output_text(output, " ");
    }
}

static bool print_sample(void *data, const Hit *hit, const FrameId *frames, uint32_t depth,
                         GError **error)
{
    Script *script = data;
    Output *output = script->output;
    const Record *record = hit->record;
    const struct perf_event_attr *attr = &record->event->attr;
    start(script);
    uint32_t fields = field_choice_for_event(&script->options->fields, attr);
    if (!fields)
        return true;
    bool has_place = fields & PLACE_FIELDS;
    bool has_chain = has_place && !script->options->hide_call_graph &&
                     ((attr->sample_type & PERF_SAMPLE_CALLCHAIN) || hit->stack->depth > 1);

    print_task(output, hit, fields, has_chain);
    if (fields & FIELD_TIME)
        print_time(output, record->time, script->options->nanoseconds);
    if (fields & FIELD_PERIOD) {
        output_number(output, (int64_t)record->sample.period, 10, ' ');
        output_text(output, " ");
    }
    if (fields & FIELD_EVENT) {
        output_name(output, record->event->common_name, event_width(script));
        output_text(output, ": ");
    }
    if (fields & FIELD_EVENT)
        print_details(output, synthetic_details(recording_header(script->recording), record->event,
                                                record->sample.address));
    if (fields & FIELD_TRACE) {
        const char *payload = recording_trace_text(script->recording, record);
        output_name(output, payload ? payload : "[no format for this payload]", 0);
    }
    if (fields & FIELD_ADDR)
        output_format(output, "%16" G_GINT64_MODIFIER "x", record->sample.address);

    if (has_chain)
        print_chain(script, hit, frames, depth, fields);
    else if (has_place)
        print_frame(script, (TextKey){frames[0], fields}, hit->stack->frames[0].address);
    else
        output_text(output, "\n");
    return !output->failure || output_flush(output, error);
}

static void note_missing_cpu(Recording *recording, const FieldChoice *fields)
{
    const Header *header = recording_header(recording);
    if (field_choice_names(fields, FIELD_CPU) && header->events->len > 0 &&
        !(header_event(header, 0)->attr.sample_type & PERF_SAMPLE_CPU))
        diagnostics_add(recording_diagnostics(recording),
                        "the cpu field was left out, since the samples do not have it; record "
                        "with --sample-cpu");
}

bool script_print(Recording *recording, const ScriptOptions *options, Output *output,
                  GError **error)
{
    Script script = {.recording = recording, .options = options, .output = output};
    bool printed = lens_replay(recording, &options->lens, print_sample, &script, error);
    start(&script);
    note_missing_cpu(recording, &options->fields);
    frame_texts_clear(&script.texts);
    arena_clear(&script.arena);
    return printed;
}
