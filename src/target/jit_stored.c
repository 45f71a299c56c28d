#include "target/jit_stored.h"

#include "perfdata/encode.h"
#include "perfdata/extension.h"
#include "perfdata/reader.h"

enum {
    FROM_DUMP = 1 << 0,
    UNTIMED = 1 << 1,
    LONGEST_TEXT = 4096,
    /* One more line still fits in a record. */
    FULL_RECORD = 56 * 1024,
    SMALLEST_LINE = 9,
};

/* Lines that do not fit are left out, and so is the last that does, whose reach is unknown. */
static void encode_lines(GByteArray *out, size_t start, const JitFunction *function)
{
    size_t count_at = out->len;
    uint32_t count = 0;
    encode_u32(out, 0);
    for (bool full = false; !full && count < function->line_count; count++) {
        const JitLine *line = &function->lines[count];
        full = out->len - start > FULL_RECORD;
        encode_u32(out, line->offset);
        encode_u32(out, full || !*line->file ? 0 : line->line);
        encode_short_text(out, count > 0 && line[-1].file == line->file ? "" : line->file,
                          LONGEST_TEXT);
    }
    memcpy(out->data + count_at, &count, sizeof count);
}

void jit_stored_encode(JitImage *image, GByteArray *out)
{
    bool dumped = image->dumped.functions != NULL;
    JitTable *table = dumped ? &image->dumped : &image->mapped;
    TABLE_FOREACH(slot, &image->hits)
        jit_table_want(table, slot->key, slot->value.first, slot->value.last);
    for (guint i = 0; table->functions && i < table->functions->len; i++) {
        const JitFunction *function = table->functions->pdata[i];
        if (!function->wanted)
            continue;
        size_t start = extension_begin(out, EXTENSION_JIT_FUNCTION);
        encode_u32(out, (uint32_t)image->pid);
        encode_u32(out, (dumped ? FROM_DUMP : 0) | (table->untimed ? UNTIMED : 0));
        encode_u64(out, image->first_time);
        encode_u64(out, function->time);
        encode_u64(out, function->address);
        encode_u32(out, function->size);
        encode_short_text(out, function->name, LONGEST_TEXT);
        encode_lines(out, start, function);
        extension_end(out, start);
    }
}

static void decode_lines(Cursor *payload, JitFunction *function, Arena *arena)
{
    uint32_t count = cursor_u32(payload);
    if (count == 0 || count > cursor_remaining(payload) / SMALLEST_LINE)
        return;
    JitLine *lines = arena_new(arena, JitLine, count);
    const char *file = "";
    for (uint32_t i = 0; i < count; i++) {
        lines[i].offset = cursor_u32(payload);
        lines[i].line = cursor_u32(payload);
        const char *name = cursor_string(payload);
        lines[i].file = file = *name ? arena_string(arena, name) : file;
    }
    function->lines = lines;
    function->line_count = count;
}

void jit_stored_take(Jit *jit, const Record *record)
{
    Extension extension = extension_open(record->payload);
    if (extension.kind != EXTENSION_JIT_FUNCTION)
        return;
    Cursor *payload = &extension.payload;
    int32_t pid = (int32_t)cursor_u32(payload);
    uint32_t flags = cursor_u32(payload);
    JitImage *image = jit_image_at(jit, pid, cursor_u64(payload));
    JitTable *table = flags & FROM_DUMP ? &image->dumped : &image->mapped;
    JitFunction function = {.time = cursor_u64(payload)};
    function.address = cursor_u64(payload);
    function.size = cursor_u32(payload);
    const char *name = cursor_string(payload);
    function.name = *name ? arena_string(&table->arena, name) : NULL;
    decode_lines(payload, &function, &table->arena);
    table->untimed |= (flags & UNTIMED) != 0;
    if (!payload->failed)
        jit_table_add(table, &function);
}

bool jit_stored_read_ahead(Jit *jit, const char *path)
{
    g_auto(Header) header;
    header_init(&header);
    /* The first reader has checked the owner, and reports any damage. */
    g_autoptr(Reader) reader = reader_open(path, true, &header, NULL, NULL);
    for (RawRecord raw; reader && reader_next(reader, &raw, NULL);) {
        Record record;
        if (record_peek_type(raw.bytes, header.swap) == RECORD_EVENT_TYPE &&
            record_decode(&header, raw.bytes, &record))
            jit_stored_take(jit, &record);
    }
    return header.run.finished;
}
