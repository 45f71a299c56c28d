/* The fields that `script` prints, and perf's grammar for choosing them. */
#pragma once

#include "perfdata/header.h"

typedef enum {
    FIELD_COMM = 1 << 0,
    FIELD_PID = 1 << 1,
    FIELD_TID = 1 << 2,
    FIELD_CPU = 1 << 3,
    FIELD_TIME = 1 << 4,
    FIELD_PERIOD = 1 << 5,
    FIELD_EVENT = 1 << 6,
    FIELD_TRACE = 1 << 7,
    FIELD_ADDR = 1 << 8,
    FIELD_IP = 1 << 9,
    FIELD_SYM = 1 << 10,
    FIELD_SYMOFF = 1 << 11,
    FIELD_DSO = 1 << 12,
    FIELD_DSOFF = 1 << 13,
    FIELD_SRCLINE = 1 << 14,
} ScriptField;

enum {
    /* Those of perf_type_id, and one for all other PMUs. */
    SCRIPT_EVENT_TYPES = PERF_TYPE_MAX + 1,
};

/* What the user asked for, for each type of event. Zeroed, it is perf's defaults. */
typedef struct {
    struct {
        bool replaces_defaults;
        uint32_t added;
        uint32_t removed;
    } by_type[SCRIPT_EVENT_TYPES];
} FieldChoice;

/* Applies one `-F [TYPE:]FIELD,...`, where either all fields have a + or -, or none does. */
bool field_choice_parse(FieldChoice *choice, const char *text, GError **error);

/* Whether the field was asked for by name, for any type of event. */
bool field_choice_names(const FieldChoice *choice, ScriptField field);

/* The fields to print for an event: those chosen that its samples have. */
uint32_t field_choice_for_event(const FieldChoice *choice, const struct perf_event_attr *attr);
