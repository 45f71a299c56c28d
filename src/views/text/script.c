#include "views/text/script.h"

#include "core/nanoseconds.h"
#include "query/lens_replay.h"
#include "views/text/header.h"

#define PLACE_FIELDS (FIELD_IP | FIELD_SYM | FIELD_SYMOFF | FIELD_DSO | FIELD_DSOFF | FIELD_SRCLINE)

enum {
    ADDRESS_WIDTH = 16,
    COMM_WIDTH = 16,
    ID_WIDTH = 7,
};

/* The way that a frame is shown: some of PLACE_FIELDS, and these. */
typedef uint32_t Style;

enum {
    STYLE_IN_CHAIN = 1 << 29,
    STYLE_PAST_CALL = 1 << 30, /* The address shown is one beyond the place that was looked up. */
};

/* A frame is formatted once for each style. Only its address can differ the next time. */
typedef struct FrameText {
    struct FrameText *other_style;
    uint64_t address;
    Style style;
    uint32_t size;
    uint32_t *address_places; /* Where each stands in the text. A 0 ends the list. */
    char text[];
} FrameText;

typedef struct {
    Recording *recording;
    const ScriptOptions *options;
    Output *output;
    bool started;
    uint32_t events_measured;
    int event_width;
    GPtrArray *texts; /* Of FrameText, by FrameId. */
    Arena arena;
} Script;

static void append_name(GString *line, const char *name)
{
    g_autofree char *text = printable(name);
    g_string_append(line, text);
}

static uint64_t shown_offset(Frame frame, Style style)
{
    return frame.offset + !!(style & STYLE_PAST_CALL);
}

static void append_object(GString *line, Frame frame, Style style)
{
    g_string_append(line, " (");
    append_name(line, frame.object ? object_key(frame.object)->path : "[unknown]");
    if (frame.object && (style & FIELD_DSOFF))
        g_string_append_printf(line, "+0x%" G_GINT64_MODIFIER "x", shown_offset(frame, style));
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

/* What follows the address on the line of one of a frame's sites. */
static void append_site(GString *line, FrameTable *frames, FrameId id, uint32_t level, Style style)
{
    Frame frame = frame_table_frame(frames, id);
    Sites sites = frame_table_sites(frames, id);
    const Site *site = &sites.sites[level];
    const Function *real = frame_table_function(frames, sites.sites[sites.count - 1].function);
    const Function *function =
        style & STYLE_IN_CHAIN ? frame_table_function(frames, site->function) : real;
    if (style & FIELD_SYM) {
        g_string_append_c(line, ' ');
        append_name(line, function->name);
        if ((style & FIELD_SYMOFF) && real->symbol)
            g_string_append_printf(line, "+0x%" G_GINT64_MODIFIER "x",
                                   shown_offset(frame, style) - real->symbol->offset);
    }
    if ((style & (FIELD_DSO | FIELD_DSOFF)) && !function->inlined)
        append_object(line, frame, style);
    if ((style & FIELD_SRCLINE) && frame.kind != FRAME_TRUNCATED)
        append_source_line(line, site);
    g_string_append(line, function->inlined ? " (inlined)\n" : "\n");
}

/* With the address 0. */
static FrameText *format_frame(Script *script, FrameId id, Style style)
{
    FrameTable *frames = recording_frames(script->recording);
    uint32_t count = style & STYLE_IN_CHAIN ? frame_table_sites(frames, id).count : 1;
    uint32_t *address_places = arena_new(&script->arena, uint32_t, count + 1);
    g_autoptr(GString) lines = g_string_new(NULL);
    for (uint32_t level = 0; level < count; level++) {
        if (style & (STYLE_IN_CHAIN | FIELD_IP))
            g_string_append_c(lines, style & STYLE_IN_CHAIN ? '\t' : ' ');
        if (style & FIELD_IP) {
            address_places[level] = (uint32_t)lines->len;
            g_string_append_printf(lines, "%*d", ADDRESS_WIDTH, 0);
        }
        append_site(lines, frames, id, level, style);
    }
    FrameText *text = arena_alloc(&script->arena, sizeof *text + lines->len);
    *text = (FrameText){.style = style, .size = (uint32_t)lines->len, address_places};
    memcpy(text->text, lines->str, lines->len);
    return text;
}

static void set_address(FrameText *text, uint64_t address)
{
    text->address = address;
    char column[ADDRESS_WIDTH];
    memset(column, ' ', sizeof column);
    char *digit = column + sizeof column;
    do {
        *--digit = "0123456789abcdef"[address & 15];
        address >>= 4;
    } while (address);
    for (const uint32_t *place = text->address_places; *place; place++)
        memcpy(text->text + *place, column, sizeof column);
}

/* Brings it to the head of the frame's list. */
static FrameText *find_text(Script *script, FrameId id, Style style)
{
    if (id >= script->texts->len)
        g_ptr_array_set_size(script->texts, (int)id + 1);
    FrameText **head = (FrameText **)&script->texts->pdata[id];
    FrameText **link = head;
    while (*link && (*link)->style != style)
        link = &(*link)->other_style;
    FrameText *text = *link ? *link : format_frame(script, id, style);
    *link = text->other_style;
    text->other_style = *head;
    return *head = text;
}

static inline void print_frame(Script *script, FrameId id, Style style, uint64_t address)
{
    FrameText *text = id < script->texts->len ? script->texts->pdata[id] : NULL;
    if (G_UNLIKELY(!text || text->style != style))
        text = find_text(script, id, style);
    if (G_UNLIKELY(text->address != address))
        set_address(text, address);
    output_bytes(script->output, text->text, text->size);
}

static void print_chain(Script *script, const Hit *hit, const FrameId *frames, uint32_t depth,
                        uint32_t fields)
{
    output_text(script->output, "\n");
    for (uint32_t i = 0; i < depth; i++) {
        StackFrame frame = i < hit->stack->depth ? hit->stack->frames[i] : (StackFrame){0};
        /* As perf does, a caller from a stack copy is shown within its call instruction. */
        bool within_call = frame.is_return && hit->unwound && frame.kind == FRAME_USER;
        Style past_call = frame.is_return && !within_call ? STYLE_PAST_CALL : 0;
        print_frame(script, frames[i], (fields & PLACE_FIELDS) | STYLE_IN_CHAIN | past_call,
                    frame.address - within_call);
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
        print_details(output, synthetic_details(recording_header(script->recording), record->event,
                                                record->sample.address));
    }
    if (fields & FIELD_TRACE) {
        const char *payload = recording_trace_text(script->recording, record);
        output_name(output, payload ? payload : "[no format for this payload]", 0);
    }
    if (fields & FIELD_ADDR)
        output_format(output, "%16" G_GINT64_MODIFIER "x", record->sample.address);

    if (has_chain)
        print_chain(script, hit, frames, depth, fields);
    else if (has_place)
        print_frame(script, frames[0], fields & PLACE_FIELDS, hit->stack->frames[0].address);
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
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    Script script = {.recording = recording, .options = options, .output = output, .texts = texts};
    bool printed = lens_replay(recording, &options->lens, print_sample, &script, error);
    start(&script);
    note_missing_cpu(recording, &options->fields);
    arena_clear(&script.arena);
    return printed;
}
