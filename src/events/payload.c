#include "events/payload.h"

#include <float.h>
#include <inttypes.h>

const PayloadField *payload_field(const PayloadLayout *layout, const char *name)
{
    for (uint32_t i = 0; i < layout->count; i++) {
        if (layout->fields[i].note.name == name)
            return &layout->fields[i];
    }
    return NULL;
}

Cursor payload_data(const Payload *payload, const PayloadField *field)
{
    Cursor whole = cursor_make(payload->bytes, payload->size, payload->layout->swap);
    Cursor place = whole;
    cursor_bytes(&place, field->offset);
    if (!field->is_dynamic)
        return cursor_slice(&place, field->size);
    uint32_t extent = cursor_u32(&place);
    Cursor *origin = field->is_relative ? &place : &whole;
    cursor_bytes(origin, extent & UINT16_MAX);
    return cursor_slice(origin, extent >> 16);
}

uint64_t payload_take_word(Cursor *data, size_t size)
{
    switch (size) {
    case sizeof(uint8_t):
        return cursor_u8(data);
    case sizeof(uint16_t):
        return cursor_u16(data);
    case sizeof(uint32_t):
        return cursor_u32(data);
    default:
        return cursor_u64(data);
    }
}

/* With the fewest digits that read back as the same number. */
static void append_real(GString *text, double real, bool is_single)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    for (int count = is_single ? FLT_DIG : DBL_DIG; count <= DBL_DECIMAL_DIG; count++) {
        g_snprintf(digits, sizeof digits, "%.*g", count, real);
        double read = g_ascii_strtod(digits, NULL);
        if (is_single ? (float)read == (float)real : read == real)
            break;
    }
    g_string_append(text, digits);
}

static Datum read_real(uint64_t word, bool is_single, GString *text)
{
    union {
        uint64_t word;
        double real;
    } wide = {word};
    union {
        uint32_t word;
        float real;
    } narrow = {(uint32_t)word};
    double real = is_single ? narrow.real : wide.real;
    if (text)
        append_real(text, real, is_single);
    return (Datum){DATUM_REAL, real};
}

static const char *name_of(const FieldNote *note, uint64_t word, uint64_t mask)
{
    if (note->form == FORM_BOOLEAN && word <= 1)
        return word ? "true" : "false";
    for (uint32_t i = 0; i < note->enumerator_count; i++) {
        if (((uint64_t)note->enumerators[i].value & mask) == word)
            return note->enumerators[i].name;
    }
    return NULL;
}

static Datum read_number(const PayloadField *field, Cursor *data, uint32_t size, GString *text)
{
    const FieldNote *note = &field->note;
    uint32_t bits = note->bits && note->bits < size * CHAR_BIT ? note->bits : size * CHAR_BIT;
    uint64_t mask = UINT64_MAX >> (64 - bits);
    uint64_t word = payload_take_word(data, size) & mask;
    if (note->form == FORM_FLOAT && (bits == 32 || bits == 64))
        return read_real(word, bits == 32, text);
    bool is_negative = field->is_signed && word >> (bits - 1);
    uint64_t magnitude = is_negative ? -word & mask : word;
    Datum datum = {DATUM_WHOLE, is_negative ? -(long double)magnitude : (long double)magnitude};
    if (!text)
        return datum;
    const char *name = name_of(note, word, mask);
    if (name)
        g_string_append(text, name);
    else if (note->form == FORM_CHARACTER && word <= CHAR_MAX && g_ascii_isprint(word))
        g_string_append_printf(text, "'%c'", (char)word);
    else if (note->form == FORM_HEXADECIMAL)
        g_string_append_printf(text, "0x%" PRIx64, word);
    else
        g_string_append_printf(text, "%s%" PRIu64, is_negative ? "-" : "", magnitude);
    return datum;
}

static void append_array(GString *text, const PayloadField *field, Cursor data)
{
    g_string_append_c(text, '{');
    for (const char *gap = ""; cursor_remaining(&data) >= field->element_size; gap = ",")
        read_number(field, &data, field->element_size, g_string_append(text, gap));
    g_string_append_c(text, '}');
}

Datum payload_read(const Payload *payload, const PayloadField *field, GString *text)
{
    Cursor data = payload_data(payload, field);
    size_t size = cursor_remaining(&data);
    /* Even an empty string has its terminator. */
    if (data.failed || (size == 0 && !field->element_size)) {
        if (text)
            g_string_append(text, "(fault)");
        return (Datum){DATUM_FAULT};
    }
    if (field->note.form == FORM_STRING) {
        const char *string = (const char *)data.at;
        if (text)
            g_string_append_len(text, string, (gssize)strnlen(string, size));
        return (Datum){DATUM_TEXT};
    }
    if (!field->element_size)
        return read_number(field, &data, field->size, text);
    if (text)
        append_array(text, field, data);
    return (Datum){DATUM_ARRAY};
}

static void quote_from(GString *text, size_t start)
{
    g_autofree char *string = g_strdup(text->str + start);
    g_string_append_c(g_string_truncate(text, start), '"');
    for (const char *next = string; *next; next++) {
        if (*next == '"' || *next == '\\')
            g_string_append_c(text, '\\');
        g_string_append_c(text, *next);
    }
    g_string_append_c(text, '"');
}

void payload_print(const Payload *payload, GString *text)
{
    for (uint32_t i = 0; i < payload->layout->count; i++) {
        const PayloadField *field = &payload->layout->fields[i];
        if (text->len)
            g_string_append_c(text, ' ');
        size_t start = g_string_append_c(g_string_append(text, field->note.name), '=')->len;
        if (payload_read(payload, field, text).kind == DATUM_TEXT)
            quote_from(text, start);
    }
}
