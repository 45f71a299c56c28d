#include "perfdata/field_note.h"

#include "perfdata/encode.h"
#include "perfdata/extension.h"

enum {
    LONGEST_NAME = 1024,
    ENUMERATORS_END = RECORD_MAX_SIZE - 2 * LONGEST_NAME,
};

void field_note_encode(GByteArray *out, const FieldNote *note)
{
    size_t start = extension_begin(out, EXTENSION_FIELD);
    encode_u32(out, note->tracepoint);
    encode_u32(out, note->form);
    encode_u32(out, note->bits);
    encode_short_text(out, note->name, LONGEST_NAME);
    for (uint32_t i = 0; i < note->enumerator_count && out->len - start < ENUMERATORS_END; i++) {
        encode_short_text(out, note->enumerators[i].name, LONGEST_NAME);
        encode_u64(out, (uint64_t)note->enumerators[i].value);
    }
    encode_short_text(out, "", LONGEST_NAME);
    extension_end(out, start);
}

bool field_note_decode(Header *header, Cursor payload)
{
    FieldNote *note = arena_new(&header->arena, FieldNote, 1);
    note->tracepoint = cursor_u32(&payload);
    note->form = cursor_u32(&payload);
    note->bits = cursor_u32(&payload);
    note->name = arena_string(&header->arena, cursor_string(&payload));
    for (Cursor ahead = payload; *cursor_string(&ahead); cursor_u64(&ahead))
        note->enumerator_count++;
    Enumerator *enumerators = arena_new(&header->arena, Enumerator, note->enumerator_count + 1);
    for (uint32_t i = 0; i < note->enumerator_count; i++) {
        enumerators[i].name = arena_string(&header->arena, cursor_string(&payload));
        enumerators[i].value = (int64_t)cursor_u64(&payload);
    }
    note->enumerators = enumerators;
    if (!payload.failed)
        g_ptr_array_add(header->field_notes, note);
    return !payload.failed;
}
