#include "views/export/notation.h"

#include "core/nanoseconds.h"
#include "perfdata/attr.h"

enum {
    USUAL_INTERVAL_NS = 1000 * 1000,
};

void output_decimal(Output *output, uint64_t number, unsigned digits)
{
    char text[32];
    char *end = text + sizeof text;
    char *start = end;
    for (; digits > 0; digits--, number /= 10) {
        if (start < end || number % 10)
            *--start = (char)('0' + number % 10);
    }
    if (start < end)
        *--start = '.';
    do {
        *--start = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    output_bytes(output, start, (size_t)(end - start));
}

void output_json_member(Output *output, const char *key, const char *text)
{
    output_format(output, ",\"%s\":", key);
    output_json_string(output, text);
}

const char *profile_title(const Profile *profile)
{
    const Recording *recording = profile_recording(profile);
    const char *target = recording_header(recording)->run.target;
    return target && *target ? target : recording_options(recording)->path;
}

uint64_t profile_wall_ns(const Profile *profile, uint64_t time)
{
    ClockReference clock = recording_header(profile_recording(profile))->clock;
    return clock.wall_ns && time ? clock.wall_ns + (time - clock.reading_ns) : 0;
}

uint64_t event_interval_ns(const ProfileEvent *event)
{
    if (!event)
        return USUAL_INTERVAL_NS;
    const struct perf_event_attr *attr = event->attr;
    if (attr->freq && attr->sample_freq)
        return MAX(NS_PER_SECOND / attr->sample_freq, 1);
    return attr_is_cpu_clock(attr) && attr->sample_period ? attr->sample_period : USUAL_INTERVAL_NS;
}

char *track_name(const Journal *journal, const Track *track)
{
    const char *thread = *track->task->thread_name;
    return journal->metrics->len > 1
               ? g_strdup_printf("%s: %s", thread, journal_metric(journal, track->metric)->name)
               : g_strdup(thread);
}

TimelineThread track_thread(const Track *track)
{
    const Task *task = track->task;
    return (TimelineThread){task->pid, task->tid, *task->thread_name, *task->process_name};
}

const char *code_kind_name(CodeKind kind)
{
    static const char *const names[CODE_KIND_COUNT] = {
        [CODE_UNKNOWN] = "Other",
        [CODE_USER] = "User",
        [CODE_KERNEL] = "Kernel",
        [CODE_GENERATED] = "JIT",
    };
    return names[kind];
}

const char *counter_unit_word(CounterUnit unit)
{
    static const char *const words[COUNTER_UNIT_COUNT] = {
        [COUNTER_PLAIN] = "value",           [COUNTER_PERCENT] = "percent",
        [COUNTER_BYTES] = "bytes",           [COUNTER_BYTES_PER_SECOND] = "bytes per second",
        [COUNTER_PER_SECOND] = "per second",
    };
    return words[unit];
}

const char *counter_owner(const CounterSeries *series)
{
    return series->pid ? series->process_name : "Machine";
}

/* XML also forbids the last two characters of the basic plane. */
void output_xml_text(Output *output, const char *name, size_t columns)
{
    g_autofree char *safe = printable(name);
    g_autoptr(GString) text = g_string_new(safe);
    g_string_replace(text, "\xef\xbf\xbe", "\\xef\\xbf\\xbe", 0);
    g_string_replace(text, "\xef\xbf\xbf", "\\xef\\xbf\\xbf", 0);
    if (printable_width(text->str) > columns) {
        const char *end = text->str;
        for (size_t used = 1; (used += 1 + g_unichar_iswide(g_utf8_get_char(end))) <= columns;)
            end = g_utf8_next_char(end);
        g_string_truncate(text, (size_t)(end - text->str));
        g_string_append(text, "…");
    }
    g_autofree char *escaped = g_markup_escape_text(text->str, -1);
    output_text(output, escaped);
}
