/* The fields of a tracepoint's or a probe's sample, by name and by type. */
#pragma once

#include "perfdata/field_note.h"

typedef struct {
    FieldNote note; /* The recording's, or else what the format implies. Its name is interned. */
    uint32_t offset;
    uint32_t size;
    uint32_t element_size; /* Of an array of numbers; else 0. */
    bool is_signed;
    bool is_dynamic;  /* It holds the place and size of its data. */
    bool is_relative; /* That place counts from the field's end. */
} PayloadField;

typedef struct {
    const char *event; /* As SYSTEM:NAME. Untrusted, like the names of fields. */
    bool is_probe;
    bool has_notes;
    bool swap;
    uint32_t count; /* The fields that all events have, and hidden ones, are left out. */
    const PayloadField *fields;
} PayloadLayout;

typedef struct {
    const PayloadLayout *layout;
    const uint8_t *bytes;
    uint32_t size;
} Payload;

typedef enum {
    DATUM_FAULT, /* The kernel could not read it, or the payload is too short. */
    DATUM_WHOLE,
    DATUM_REAL,
    DATUM_TEXT,
    DATUM_ARRAY,
} DatumKind;

typedef struct {
    DatumKind kind;
    long double number;
} Datum;

/* `name` is interned. NULL if there is none such. */
const PayloadField *payload_field(const PayloadLayout *layout, const char *name);

/* The field's bytes; failed if the payload is too short for them. */
Cursor payload_data(const Payload *payload, const PayloadField *field);

/* Takes an unsigned number of 1, 2 or 4 bytes, or with any other size of 8. */
uint64_t payload_take_word(Cursor *data, size_t size);

/* Appends the value to `text`, unless that is NULL. The text is untrusted. */
Datum payload_read(const Payload *payload, const PayloadField *field, GString *text);

/* Appends all fields, as in: len=42 name="x". */
void payload_print(const Payload *payload, GString *text);
