/* What several formats say in the same way. */
#pragma once

#include "query/journal.h"
#include "views/output.h"

enum {
    NS_DIGITS_OF_MS = 6,
    NS_DIGITS_OF_US = 3,
};

/* `number` divided by ten to the power of `digits`, exactly, with no zeros at the end. */
void output_decimal(Output *output, uint64_t number, unsigned digits);

/* The comma before every item of a list but its first. */
static inline void output_comma(Output *output, uint64_t index)
{
    if (index)
        output_bytes(output, ",", 1);
}

/* `,"key":"text"` */
void output_json_member(Output *output, const char *key, const char *text);

/* `printable(name)`, cut to `columns`, as the text of an XML element. */
void output_xml_text(Output *output, const char *name, size_t columns);

/* What was profiled. Untrusted. */
const char *profile_title(const Profile *profile);

/* A time of the profile's as a time since 1970, or 0 if the recording does not say. */
uint64_t profile_wall_ns(const Profile *profile, uint64_t time);

/* About how far apart this event's samples are in a busy thread. It may be NULL. */
uint64_t event_interval_ns(const ProfileEvent *event);

/* Its thread's name, and its metric if there are several. Untrusted. Free it with g_free. */
char *track_name(const Journal *journal, const Track *track);
TimelineThread track_thread(const Track *track);

const char *code_kind_name(CodeKind kind);

const char *counter_unit_word(CounterUnit unit);

/* The name of its process, or of the machine. Untrusted. */
const char *counter_owner(const CounterSeries *series);
