#include "perfdata/extension.h"

#include "perfdata/encode.h"
#include "perfdata/features.h"
#include "perfdata/field_note.h"
#include "perfdata/synthetic.h"

static const char magic[4] = {'S', 'O', 'N', 'D'};

enum {
    SYMBOL_UNNAMED = 1 << 0,
    PROGRAM_CUT = 1 << 0,
    /* Of the record that type 65 once was. perf 7.2 warns of each one that is shorter. */
    SMALLEST_RECORD = 80,
};

Extension extension_open(Cursor body)
{
    const uint8_t *found = cursor_bytes(&body, sizeof magic);
    uint16_t version = cursor_u16(&body);
    uint16_t kind = cursor_u16(&body);
    if (body.failed || memcmp(found, magic, sizeof magic) != 0)
        return (Extension){.kind = EXTENSION_NONE};
    return (Extension){
        .kind = version <= EXTENSION_VERSION ? kind : EXTENSION_NONE,
        .version = version,
        .payload = body,
    };
}

size_t extension_begin(GByteArray *out, ExtensionKind kind)
{
    size_t start = encode_begin(out, RECORD_EVENT_TYPE, 0);
    encode_bytes(out, magic, sizeof magic);
    encode_u16(out, EXTENSION_VERSION);
    encode_u16(out, kind);
    return start;
}

void extension_end(GByteArray *out, size_t start)
{
    static const uint8_t zeros[SMALLEST_RECORD];
    encode_bytes(out, zeros, SMALLEST_RECORD - MIN(out->len - start, SMALLEST_RECORD));
    encode_end(out, start);
}

void extension_encode_run_start(GByteArray *out, const RunNotes *run)
{
    size_t start = extension_begin(out, EXTENSION_RUN_START);
    encode_u32(out, run->call_graph);
    encode_u32(out, run->stack_copy_size);
    encode_text(out, run->target);
    extension_end(out, start);
}

void extension_encode_run_end(GByteArray *out, const RunNotes *run)
{
    size_t start = extension_begin(out, EXTENSION_RUN_END);
    encode_u64(out, run->elapsed_ns);
    encode_u64(out, run->user_ns);
    encode_u64(out, run->system_ns);
    encode_u64(out, run->lost_map_records);
    encode_u32(out, run->counter_wait.event);
    encode_u32(out, run->counter_wait.thousandths);
    encode_u64(out, run->walked_stacks);
    encode_u64(out, run->copied_stacks);
    encode_u64(out, run->dropped_samples);
    extension_end(out, start);
}

void extension_encode_label(GByteArray *out, const char *label)
{
    size_t start = extension_begin(out, EXTENSION_LABEL);
    encode_text(out, label);
    extension_end(out, start);
}

void extension_encode_notice(GByteArray *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *notice = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    size_t start = extension_begin(out, EXTENSION_NOTICE);
    encode_text(out, notice);
    extension_end(out, start);
}

void extension_encode_feature(GByteArray *out, uint32_t feature, const GByteArray *section)
{
    size_t start = extension_begin(out, EXTENSION_FEATURE);
    encode_u32(out, feature);
    encode_u32(out, section->len);
    encode_bytes(out, section->data, section->len);
    extension_end(out, start);
}

bool extension_decode_header(Header *header, Extension extension)
{
    Cursor *payload = &extension.payload;
    RunNotes *run = &header->run;
    if (extension.kind == EXTENSION_RUN_START) {
        run->version = extension.version;
        run->call_graph = cursor_u32(payload);
        run->stack_copy_size = cursor_u32(payload);
        run->target = arena_string(&header->arena, cursor_string(payload));
    } else if (extension.kind == EXTENSION_RUN_END) {
        run->elapsed_ns = cursor_u64(payload);
        run->user_ns = cursor_u64(payload);
        run->system_ns = cursor_u64(payload);
        run->lost_map_records = cursor_u64(payload);
        run->counter_wait.event = cursor_u32(payload);
        run->counter_wait.thousandths = cursor_u32(payload);
        run->walked_stacks = cursor_u64(payload);
        run->copied_stacks = cursor_u64(payload);
        run->dropped_samples = cursor_u64(payload);
        run->finished = !payload->failed;
    } else if (extension.kind == EXTENSION_LABEL) {
        g_ptr_array_add(header->labels, arena_string(&header->arena, cursor_string(payload)));
    } else if (extension.kind == EXTENSION_DETAILS) {
        return synthetic_decode_details(header, *payload);
    } else if (extension.kind == EXTENSION_FIELD) {
        return field_note_decode(header, *payload);
    } else if (extension.kind == EXTENSION_FEATURE) {
        uint32_t feature = cursor_u32(payload);
        Cursor section = cursor_slice(payload, cursor_u32(payload));
        return !payload->failed && feature_decode(header, feature, section);
    }
    return !payload->failed;
}

void extension_encode_object(GByteArray *out, const StoredObject *object)
{
    size_t start = extension_begin(out, EXTENSION_OBJECT);
    encode_u32(out, object->index);
    encode_u32(out, object->kind);
    encode_u64(out, object->fingerprint);
    encode_u32(out, object->build_id.size);
    encode_bytes(out, object->build_id.bytes, BUILD_ID_MAX_SIZE);
    encode_u32(out, object->file.major);
    encode_u32(out, object->file.minor);
    encode_u64(out, object->file.inode);
    encode_u64(out, object->file.generation);
    encode_text(out, object->path);
    extension_end(out, start);
}

bool extension_decode_object(Cursor payload, StoredObject *object)
{
    object->index = cursor_u32(&payload);
    object->kind = cursor_u32(&payload);
    object->fingerprint = cursor_u64(&payload);
    uint32_t id_size = cursor_u32(&payload);
    const uint8_t *id = cursor_bytes(&payload, BUILD_ID_MAX_SIZE);
    object->build_id = build_id_make(id, id ? id_size : 0);
    object->file.major = cursor_u32(&payload);
    object->file.minor = cursor_u32(&payload);
    object->file.inode = cursor_u64(&payload);
    object->file.generation = cursor_u64(&payload);
    object->path = cursor_string(&payload);
    return !payload.failed;
}

void extension_encode_symbol(GByteArray *out, const StoredSymbol *symbol)
{
    size_t start = extension_begin(out, EXTENSION_SYMBOL);
    encode_u32(out, symbol->object_index);
    encode_u32(out, symbol->unnamed ? SYMBOL_UNNAMED : 0);
    encode_u64(out, symbol->offset);
    encode_u64(out, symbol->size);
    encode_text(out, symbol->name);
    extension_end(out, start);
}

bool extension_decode_symbol(Cursor payload, StoredSymbol *symbol)
{
    symbol->object_index = cursor_u32(&payload);
    symbol->unnamed = cursor_u32(&payload) & SYMBOL_UNNAMED;
    symbol->offset = cursor_u64(&payload);
    symbol->size = cursor_u64(&payload);
    symbol->name = cursor_string(&payload);
    return !payload.failed;
}

void extension_encode_program(GByteArray *out, const StoredProgram *program)
{
    size_t start = extension_begin(out, EXTENSION_PROGRAM);
    encode_u32(out, (uint32_t)program->pid);
    encode_u32(out, (uint32_t)program->parent);
    encode_u64(out, program->time);
    encode_u32(out, program->cut ? PROGRAM_CUT : 0);
    encode_u32(out, program->size);
    encode_bytes(out, program->words, program->size);
    extension_end(out, start);
}

bool extension_decode_program(Cursor payload, StoredProgram *program)
{
    program->pid = (int32_t)cursor_u32(&payload);
    program->parent = (int32_t)cursor_u32(&payload);
    program->time = cursor_u64(&payload);
    program->cut = cursor_u32(&payload) & PROGRAM_CUT;
    program->size = cursor_u32(&payload);
    program->words = (const char *)cursor_bytes(&payload, program->size);
    return !payload.failed;
}
