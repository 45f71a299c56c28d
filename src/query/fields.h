/* The fields of tracepoints and probes as dimensions. A query names them before any recording is
 * read, so whether they exist is checked afterwards. */
#pragma once

#include "query/expression.h"

/* For "len" or "arg.len". False if no field could have such a name. */
bool field_parse(const char *word, DimensionId *id);

/* Without any "arg.". It is interned. */
const char *field_name(DimensionId id);

/* Of DimensionId: the profile's fields, each once. */
GArray *fields_list(const Profile *profile);

/* The first of the profile's layouts that has the field, or NULL. */
const PayloadLayout *field_layout(const Profile *profile, DimensionId id);

/* The event of the first sample that has the field. False if there is none. */
bool field_find_event(const Profile *profile, DimensionId id, EventId *event);

Value field_describe(DimensionId id, const Subject *subject, GString *scratch);
bool field_matches(const Expression *match, const Subject *subject, GString *scratch);

/* These refuse a field that the profile lacks, and suggest the nearest name. For a test, which may
 * be NULL, the error's code is the offset of the mistake. */
bool fields_check_keys(const Profile *profile, const Keys *keys, GError **error);
bool fields_check_test(const Profile *profile, const char *test, GError **error);

/* Tells of fields that the user may have meant by the names of built-in dimensions. */
void fields_note_namesakes(const Profile *profile, const Keys *keys, Diagnostics *diagnostics);
