#include "query/fields.h"

#include "base/error.h"
#include "base/nearest.h"

#include <math.h>

#define PREFIX "arg."

enum {
    NAMES_IN_ERROR = 20,
};

static bool is_built_in(const char *name)
{
    DimensionId id;
    return dimension_find(name, &id) || g_str_equal(name, "stack");
}

/* The id holds the word by which both --sort and --where know the field. */
static DimensionId id_of(const char *name)
{
    bool needs_prefix = is_built_in(name) || g_str_has_prefix(name, PREFIX);
    g_autofree char *word = g_strconcat(needs_prefix ? PREFIX : "", name, NULL);
    return DIMENSION_COUNT + g_quark_from_string(word);
}

bool field_parse(const char *word, DimensionId *id)
{
    const char *name = word + (g_str_has_prefix(word, PREFIX) ? strlen(PREFIX) : 0);
    if (!*name || g_ascii_isdigit(*name) ||
        name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")])
        return false;
    *id = id_of(name);
    return true;
}

const char *field_name(DimensionId id)
{
    const char *word = dimension_word(id);
    return g_str_has_prefix(word, PREFIX) ? g_intern_string(word + strlen(PREFIX)) : word;
}

GArray *fields_list(const Profile *profile)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(DimensionId));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < profile->layouts->len; i++) {
        const PayloadLayout *layout = g_ptr_array_index(profile->layouts, i);
        for (uint32_t k = 0; k < layout->count; k++) {
            const char *name = layout->fields[k].note.name;
            if (g_hash_table_add(seen, (char *)name))
                g_array_append_vals(ids, &(DimensionId){id_of(name)}, 1);
        }
    }
    return ids;
}

const PayloadLayout *field_layout(const Profile *profile, DimensionId id)
{
    const char *name = field_name(id);
    for (guint i = 0; i < profile->layouts->len; i++) {
        if (payload_field(profile->layouts->pdata[i], name))
            return profile->layouts->pdata[i];
    }
    return NULL;
}

bool field_find_event(const Profile *profile, DimensionId id, EventId *event)
{
    const char *name = field_name(id);
    for (guint i = 0; i < profile->chunks->len; i++) {
        const SampleChunk *chunk = g_ptr_array_index(profile->chunks, i);
        for (uint32_t row = 0; row < chunk->count; row++) {
            const Payload *payload = profile_payload(profile, chunk->details[row]);
            *event = chunk->event[row];
            if (payload && payload_field(payload->layout, name))
                return true;
        }
    }
    return false;
}

Value field_describe(DimensionId id, const Subject *subject, GString *scratch)
{
    const Payload *payload = profile_payload(subject->profile, subject->context.details);
    const PayloadField *field = payload ? payload_field(payload->layout, field_name(id)) : NULL;
    if (!field)
        return (Value){.rank = INT64_MIN, .text = "-", .is_missing = true};
    Datum datum = payload_read(payload, field, g_string_truncate(scratch, 0));
    bool fits = datum.number >= -0x1p63L && datum.number < 0x1p63L;
    int64_t number = fits ? (int64_t)datum.number : INT64_MAX;
    bool is_decimal = field->note.form == FORM_SIGNED || field->note.form == FORM_UNSIGNED;
    return (Value){.rank = number,
                   .text = scratch->str,
                   .number = number,
                   .is_whole = datum.kind == DATUM_WHOLE && is_decimal && fits,
                   .is_real = datum.kind == DATUM_REAL && isfinite(datum.number)};
}

/* 0.1 must equal the float that a program made of 0.1. */
static long double rounded(Bound bound, const PayloadField *field, Datum datum)
{
    if (datum.kind != DATUM_REAL)
        return bound.real;
    bool is_single = field->note.bits == 32 || field->size == sizeof(float);
    return is_single ? (float)bound.real : (double)bound.real;
}

static bool is_within(const Choice *range, const PayloadField *field, Datum datum)
{
    long double low = rounded(range->low, field, datum);
    long double high = rounded(range->high, field, datum);
    return (datum.kind == DATUM_WHOLE || datum.kind == DATUM_REAL) &&
           (range->low.nudge ? datum.number > low : datum.number >= low) &&
           (range->high.nudge ? datum.number < high : datum.number <= high);
}

bool field_matches(const Expression *match, const Subject *subject, GString *scratch)
{
    const Payload *payload = profile_payload(subject->profile, subject->context.details);
    const PayloadField *field = payload ? payload_field(payload->layout, match->field) : NULL;
    bool has_names = false;
    for (guint i = 0; i < match->choices->len; i++)
        has_names |= g_array_index(match->choices, Choice, i).pattern != NULL;
    Datum datum = {DATUM_FAULT};
    g_string_assign(scratch, field ? "" : "-");
    if (field)
        datum = payload_read(payload, field, has_names ? scratch : NULL);
    /* The quotes of c == 'x' are the test's own. */
    bool is_character = field && field->note.form == FORM_CHARACTER && scratch->str[0] == '\'';
    const char character[] = {is_character ? scratch->str[1] : '\0', '\0'};
    for (guint i = 0; i < match->choices->len; i++) {
        const Choice *choice = &g_array_index(match->choices, Choice, i);
        if (!choice->pattern ? is_within(choice, field, datum)
                             : glob_matches(choice->pattern, scratch->str) ||
                                   (is_character && glob_matches(choice->pattern, character)))
            return true;
    }
    return false;
}

static bool refuse_field(const Profile *profile, DimensionId id, const char *kind, int code,
                         GError **error)
{
    g_auto(Nearest) nearest = {field_name(id)};
    g_autoptr(GString) names = g_string_new(NULL);
    g_autoptr(GArray) fields = fields_list(profile);
    for (guint i = 0; i < fields->len; i++) {
        DimensionId field = g_array_index(fields, DimensionId, i);
        nearest_offer(&nearest, field_name(field), dimension_word(field));
        if (i < NAMES_IN_ERROR)
            g_string_append_printf(names, "%s, ", dimension_word(field));
    }
    for (DimensionId other = 0; other < DIMENSION_FIELD; other++) {
        nearest_offer(&nearest, dimension_word(other), dimension_word(other));
        g_string_append_printf(names, "%s%s", other ? ", " : "", dimension_word(other));
    }
    return error_set_code(error, code, "%s '%s'; the nearest is '%s', of %s", kind,
                          dimension_word(id), nearest.best, names->str);
}

bool fields_check_keys(const Profile *profile, const Keys *keys, GError **error)
{
    for (uint32_t i = 0; i < keys->count; i++) {
        if (dimension_is_field(keys->ids[i]) && !field_layout(profile, keys->ids[i]))
            return refuse_field(profile, keys->ids[i], "unknown sort key", 0, error) ||
                   error_blame_usage(error);
    }
    return true;
}

/* A misspelt enumerator would otherwise just match nothing. */
static bool check_enumerator(const Profile *profile, const Expression *match, const char *pattern,
                             GError **error)
{
    g_auto(Nearest) nearest = {pattern};
    for (guint i = 0; i < profile->layouts->len; i++) {
        const PayloadField *field = payload_field(profile->layouts->pdata[i], match->field);
        if (field && field->note.form != FORM_ENUM)
            return true;
        for (uint32_t k = 0; field && k < field->note.enumerator_count; k++) {
            const char *name = field->note.enumerators[k].name;
            if (glob_matches(pattern, name))
                return true;
            nearest_offer(&nearest, name, name);
        }
    }
    return !nearest.best ||
           error_set_code(error, (int)match->offset, "%s is never '%s'; the nearest is '%s'",
                          dimension_word(match->dimension), pattern, nearest.best);
}

static bool check_expression(const Profile *profile, const Expression *test, GError **error)
{
    if (test->field && !field_layout(profile, test->dimension))
        return refuse_field(profile, test->dimension, "there is no dimension", (int)test->offset,
                            error);
    for (guint i = 0; test->field && i < test->choices->len; i++) {
        const char *pattern = g_array_index(test->choices, Choice, i).pattern;
        if (pattern && (g_ascii_isalpha(*pattern) || *pattern == '_') &&
            !check_enumerator(profile, test, pattern, error))
            return false;
    }
    for (guint i = 0; i < test->operands->len; i++) {
        if (!check_expression(profile, test->operands->pdata[i], error))
            return false;
    }
    return true;
}

bool fields_check_test(const Profile *profile, const char *test, GError **error)
{
    g_autoptr(Expression) expression = test ? expression_of(test) : NULL;
    return !expression || check_expression(profile, expression, error) || error_blame_usage(error);
}

/* The kernel's own tracepoints often have a comm or a pid, which is no cause for a warning. */
void fields_note_namesakes(const Profile *profile, const Keys *keys, Diagnostics *diagnostics)
{
    g_autoptr(GArray) fields = fields_list(profile);
    for (guint i = 0; i < fields->len; i++) {
        DimensionId field = g_array_index(fields, DimensionId, i);
        DimensionId id;
        if (!dimension_find(field_name(field), &id) || !keys_have(keys, id))
            continue;
        const PayloadLayout *layout = field_layout(profile, field);
        bool is_whole_name = g_str_equal(field_name(field), dimension_word(id));
        if (!dimension_is_recorded(profile, id) || (layout->is_probe && is_whole_name))
            diagnostics_add(diagnostics,
                            "'%s' is a built-in dimension; for the field of %s, say %s",
                            field_name(field), layout->event, dimension_word(field));
    }
}
