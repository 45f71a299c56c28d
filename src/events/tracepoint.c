#include "events/tracepoint.h"

#include "perfdata/synthetic.h"

#include <event-parse.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const char magic[] = "\x17\x08\x44tracing";

enum {
    /* libtraceevent reads strings to their terminator, and arrays by lengths in the payload. */
    PAYLOAD_ROOM = 2 * (RECORD_MAX_SIZE + 1),
    TRIAL_SECONDS = 10,
};

TABLE_DEFINE(Verdicts, verdicts, int, bool, hash_u64, TABLE_SAME)
TABLE_DEFINE(Layouts, layouts, uint64_t, const PayloadLayout *, hash_u64, TABLE_SAME)

struct TraceFormats {
    struct tep_handle *parser;
    bool swap;
    Verdicts safe_formats; /* By number. */
    Layouts layouts;       /* The same. */
    Arena arena;
    struct trace_seq text;
    TraceResolver *resolver;
    void *resolver_data;
    uint8_t payload[PAYLOAD_ROOM];
};

/* libtraceevent crashes on some damaged formats, so its first use of each is tried in a child. */
static bool survives(void (*work)(TraceFormats *formats, void *input), TraceFormats *formats,
                     void *input)
{
    pid_t child = fork();
    if (child == 0) {
        static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGALRM};
        for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++)
            signal(crashes[i], _exit);
        close(STDERR_FILENO);
        alarm(TRIAL_SECONDS);
        formats->resolver = NULL;
        work(formats, input);
        _exit(0);
    }
    int status = 0;
    return child > 0 && (waitpid(child, &status, 0) < 0 || status == 0);
}

static void parse_system(TraceFormats *formats, Cursor *data, const char *system)
{
    for (uint32_t left = cursor_u32(data); left > 0 && !data->failed; left--) {
        uint64_t size = cursor_u64(data);
        const uint8_t *format = cursor_bytes(data, size);
        if (format)
            tep_parse_event(formats->parser, (const char *)format, (unsigned long)size, system);
    }
}

/* Constant strings that payloads hold by their address: lines of `0xADDRESS : "TEXT"`. */
static void parse_strings(TraceFormats *formats, Cursor strings)
{
    g_autofree char *listing = g_strndup((const char *)strings.at, cursor_remaining(&strings));
    for (char *rest = listing, *line; (line = strsep(&rest, "\n"));) {
        char *text;
        unsigned long long address = strtoull(line, &text, 16);
        if (g_str_has_prefix(text, " : \"") && strlen(text) > strlen(" : \"\""))
            tep_register_print_string(formats->parser, text + strlen(" : "), address);
    }
}

static void parse(TraceFormats *formats, void *cursor)
{
    Cursor *data = cursor;
    const uint8_t *found = cursor_bytes(data, strlen(magic));
    if (!found || memcmp(found, magic, strlen(magic)) != 0)
        return;
    cursor_string(data); /* The version. */
    bool big_endian = cursor_u8(data);
    formats->swap = data->swap = big_endian != HOST_IS_BIG_ENDIAN;
    tep_set_file_bigendian(formats->parser, big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_set_local_bigendian(formats->parser,
                            HOST_IS_BIG_ENDIAN ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
    tep_set_long_size(formats->parser, cursor_u8(data) == 4 ? 4 : 8);
    cursor_u32(data); /* The page size. */
    /* Two descriptions of ftrace's own ring, which samples do not use. */
    for (int i = 0; i < 2; i++) {
        cursor_string(data);
        cursor_bytes(data, cursor_u64(data));
    }
    parse_system(formats, data, "ftrace");
    for (uint32_t left = cursor_u32(data); left > 0 && !data->failed; left--)
        parse_system(formats, data, cursor_string(data));
    cursor_bytes(data, cursor_u32(data)); /* Kernel symbols, which perf leaves empty. */
    parse_strings(formats, cursor_slice(data, cursor_u32(data)));
}

TraceFormats *trace_formats_new(GBytes *tracing_data)
{
    tep_set_loglevel(TEP_LOG_NONE);
    TraceFormats *formats = g_new0(TraceFormats, 1);
    formats->parser = tep_alloc();
    trace_seq_init(&formats->text);
    size_t size;
    const void *bytes = g_bytes_get_data(tracing_data, &size);
    Cursor data = cursor_make(bytes, size, false);
    if (survives(parse, formats, &data))
        parse(formats, &data);
    return formats;
}

void trace_formats_free(TraceFormats *formats)
{
    trace_seq_destroy(&formats->text);
    tep_free(formats->parser);
    verdicts_clear(&formats->safe_formats);
    layouts_clear(&formats->layouts);
    arena_clear(&formats->arena);
    g_free(formats);
}

static struct tep_event *find_format(TraceFormats *formats, const Event *event)
{
    bool is_tracepoint = event->attr.type == PERF_TYPE_TRACEPOINT && event->attr.config <= INT_MAX;
    return is_tracepoint ? tep_find_event(formats->parser, (int)event->attr.config) : NULL;
}

void trace_formats_name_events(TraceFormats *formats, Header *header)
{
    for (uint32_t i = 0; i < header->events->len; i++) {
        Event *event = header_event(header, i);
        const struct tep_event *format = find_format(formats, event);
        if (!format || !g_str_has_prefix(event->name, "tracepoint:"))
            continue;
        g_autofree char *name = g_strconcat(format->system, ":", format->name, NULL);
        header_name_event(header, event, name);
    }
}

static char *resolve(void *data, unsigned long long *address, char **module)
{
    TraceFormats *formats = data;
    uint64_t start = *address;
    const char *name =
        formats->resolver ? formats->resolver(formats->resolver_data, *address, &start) : NULL;
    *address = start;
    *module = NULL;
    return (char *)name;
}

void trace_formats_set_resolver(TraceFormats *formats, TraceResolver *resolver, void *data)
{
    formats->resolver = resolver;
    formats->resolver_data = data;
    tep_set_function_resolver(formats->parser, resolve, formats);
}

/* The library trusts a format's offsets. */
static bool fields_fit(const struct tep_format_field *field, uint32_t payload_size)
{
    for (; field; field = field->next) {
        if (field->offset < 0 || field->size < 0 ||
            (uint64_t)field->offset + (uint64_t)field->size > RECORD_MAX_SIZE ||
            (uint32_t)field->offset > payload_size)
            return false;
    }
    return true;
}

static void print(TraceFormats *formats, void *record)
{
    trace_seq_reset(&formats->text);
    tep_print_event(formats->parser, &formats->text, record, "%s", TEP_PRINT_INFO);
    trace_seq_terminate(&formats->text);
}

const char *trace_formats_print(TraceFormats *formats, const Record *sample)
{
    struct tep_event *format = find_format(formats, sample->event);
    uint32_t size = sample->sample.raw_size;
    /* The payload begins with its format's number, by which the library finds that. */
    if (!format || size < sizeof(uint16_t) ||
        load_u16(sample->sample.raw, formats->swap) != format->id ||
        !fields_fit(format->format.common_fields, size) || !fields_fit(format->format.fields, size))
        return NULL;
    memcpy(formats->payload, sample->sample.raw, size);
    struct tep_record record = {.data = formats->payload, .size = (int)size, .cpu = sample->cpu};
    bool is_new;
    bool *safe = &verdicts_insert(&formats->safe_formats, format->id, &is_new)->value;
    if (is_new)
        *safe = survives(print, formats, &record);
    if (*safe)
        print(formats, &record);
    memset(formats->payload, 0, size);
    return *safe ? formats->text.buffer : NULL;
}

static bool is_word_size(uint32_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

/* A probe's x64 is declared as u64, and differs only in how the kernel prints it. */
static ValueForm implied_form(const struct tep_format_field *field)
{
    if ((field->flags & TEP_FIELD_IS_STRING) && strstr(field->type, "char") &&
        !strstr(field->type, "unsigned"))
        return FORM_STRING;
    const char *printed = field->event->print_fmt.format;
    g_autofree char *as_hexadecimal = g_strconcat(" ", field->name, "=0x%", NULL);
    if ((field->flags & TEP_FIELD_IS_POINTER) || (printed && strstr(printed, as_hexadecimal)))
        return FORM_HEXADECIMAL;
    if (g_str_equal(field->type, "bool"))
        return FORM_BOOLEAN;
    return field->flags & TEP_FIELD_IS_SIGNED ? FORM_SIGNED : FORM_UNSIGNED;
}

static PayloadField locate_field(const struct tep_format_field *from)
{
    return (PayloadField){
        .offset = (uint32_t)from->offset,
        .size = (uint32_t)from->size,
        .is_dynamic = from->flags & TEP_FIELD_IS_DYNAMIC,
        .is_relative = from->flags & TEP_FIELD_IS_RELATIVE,
    };
}

static PayloadField describe_field(const struct tep_format_field *from, const FieldNote *note)
{
    PayloadField field = locate_field(from);
    field.note = note ? *note : (FieldNote){.form = implied_form(from)};
    field.note.name = g_intern_string(from->name);
    ValueForm form = field.note.form;
    field.is_signed = form == FORM_SIGNED || ((form == FORM_ENUM || form == FORM_CHARACTER) &&
                                              (from->flags & TEP_FIELD_IS_SIGNED));
    bool is_array = field.is_dynamic || (from->flags & TEP_FIELD_IS_ARRAY);
    if (form != FORM_STRING && (is_array || !is_word_size(field.size)))
        field.element_size = is_array && is_word_size(from->elementsize) ? from->elementsize : 1;
    return field;
}

static const PayloadLayout *make_layout(TraceFormats *formats, const Header *header,
                                        struct tep_event *format)
{
    g_autoptr(GHashTable) notes = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < header->field_notes->len; i++) {
        FieldNote *note = g_ptr_array_index(header->field_notes, i);
        if (note->tracepoint == (uint32_t)format->id)
            g_hash_table_insert(notes, (char *)note->name, note);
    }
    g_autofree char *name = g_strconcat(format->system, ":", format->name, NULL);
    PayloadField *fields = arena_new(&formats->arena, PayloadField, format->format.nr_fields + 1);
    PayloadLayout layout = {.event = arena_string(&formats->arena, name),
                            .has_notes = g_hash_table_size(notes) > 0,
                            .swap = formats->swap,
                            .fields = fields};
    for (const struct tep_format_field *field = format->format.fields;
         field && (int)layout.count < format->format.nr_fields; field = field->next) {
        layout.is_probe |= g_str_has_prefix(field->name, "__probe_");
        const FieldNote *note = g_hash_table_lookup(notes, field->name);
        /* The C library's parameters have such names too, and those have notes. */
        if (note || !g_str_has_prefix(field->name, "__"))
            fields[layout.count++] = describe_field(field, note);
    }
    return arena_copy(&formats->arena, &layout, sizeof layout);
}

const PayloadLayout *trace_formats_layout(TraceFormats *formats, const Header *header,
                                          uint64_t number)
{
    bool added;
    LayoutsSlot *slot = layouts_insert(&formats->layouts, number, &added);
    if (added) {
        struct tep_event *format =
            number <= INT_MAX ? tep_find_event(formats->parser, (int)number) : NULL;
        slot->value = format ? make_layout(formats, header, format) : NULL;
    }
    return slot->value;
}

Payload trace_formats_payload(TraceFormats *formats, const Header *header, const Record *sample)
{
    const struct perf_event_attr *attr = &sample->event->attr;
    Payload payload = {NULL, sample->sample.raw, sample->sample.raw_size};
    if (payload.size < sizeof(uint16_t))
        return payload;
    if (attr->type == PERF_TYPE_TRACEPOINT)
        payload.layout = trace_formats_layout(formats, header, attr->config);
    else if (synthetic_kind(attr) == SYNTHETIC_LATENCY)
        payload.layout =
            trace_formats_layout(formats, header, load_u16(payload.bytes, formats->swap));
    return payload;
}

/* Failed if the format or the payload lacks the field. */
static Cursor find_field(TraceFormats *formats, const Record *sample, const char *name)
{
    struct tep_event *format = find_format(formats, sample->event);
    const struct tep_format_field *field = format ? tep_find_any_field(format, name) : NULL;
    if (!field || !sample->sample.raw)
        return (Cursor){.failed = true};
    PayloadLayout layout = {.swap = formats->swap};
    PayloadField place = locate_field(field);
    return payload_data(&(Payload){&layout, sample->sample.raw, sample->sample.raw_size}, &place);
}

uint64_t trace_formats_number(TraceFormats *formats, const Record *sample, const char *field)
{
    Cursor value = find_field(formats, sample, field);
    return payload_take_word(&value, cursor_remaining(&value));
}

bool trace_formats_text(TraceFormats *formats, const Record *sample, const char *field, char *text,
                        size_t size)
{
    Cursor value = find_field(formats, sample, field);
    size_t length = MIN(cursor_remaining(&value), size - 1);
    if (length == 0)
        return false;
    memcpy(text, value.at, length);
    text[length] = '\0';
    return true;
}
