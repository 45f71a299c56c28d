/* What a program's types say of a probe's field, and the kernel's format of the event cannot. */
#pragma once

#include "core/cursor.h"
#include "perfdata/header.h"

/* How a value is shown. Recordings store these numbers. */
typedef enum {
    FORM_UNSIGNED = 0,
    FORM_SIGNED = 1,
    FORM_HEXADECIMAL = 2,
    FORM_FLOAT = 3, /* The field holds its bits. */
    FORM_ENUM = 4,
    FORM_STRING = 5,
    FORM_BOOLEAN = 6,
    FORM_CHARACTER = 7,
} ValueForm;

typedef struct {
    int64_t value;
    const char *name; /* Not owned. */
} Enumerator;

typedef struct {
    uint32_t tracepoint; /* The `config` of its event. */
    const char *name;    /* As in that event's format. */
    ValueForm form;
    uint32_t bits; /* Only so many of the field's low bits count; 0 for all. */
    const Enumerator *enumerators;
    uint32_t enumerator_count;
} FieldNote;

/* It must come before the event's samples. Enumerators that no record could hold are left out. */
void field_note_encode(GByteArray *out, const FieldNote *note);

/* Adds it to the header's `field_notes`. False if it is damaged. */
bool field_note_decode(Header *header, Cursor payload);
