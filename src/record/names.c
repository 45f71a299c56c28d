#include "record/names.h"

#include "perfdata/extension.h"

enum {
    RECENT_PLACES = 32768,
};

static void list_build_id(Header *header, const StoredObject *object)
{
    bool in_kernel = object->kind == OBJECT_KERNEL || object->kind == OBJECT_MODULE;
    BuildIdEntry entry = {
        .path = arena_string(&header->arena, object->path),
        .id = object->build_id,
        .mode = in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
    };
    g_array_append_val(header->build_ids, entry);
}

static uint32_t store_object(StoredNames *names, Object *object, Header *header, GByteArray *out)
{
    bool added;
    NameIndexesSlot *slot = name_indexes_insert(&names->objects, object, &added);
    if (!added)
        return slot->value;
    slot->value = names->objects.count - 1;

    /* The key must be the one that a reader makes from the map record: one identity or the other.
     */
    const ObjectKey *key = object_key(object);
    StoredObject stored = {
        .index = slot->value,
        .kind = key->kind,
        .build_id = *object_build_id(object),
        .path = key->path,
    };
    if (stored.build_id.size) {
        list_build_id(header, &stored);
    } else {
        stored.file = key->file;
        stored.fingerprint = object_fingerprint(object);
    }
    extension_encode_object(out, &stored);
    return stored.index;
}

void stored_names_add(StoredNames *names, const Stack *stack, Header *header, GByteArray *out)
{
    if (!names->recent)
        names->recent = g_new0(NamedPlace, RECENT_PLACES);
    for (const StackFrame *frame = stack->frames; frame < stack->frames + stack->depth; frame++) {
        NamedPlace *recent = &names->recent[hash_u64(frame->offset) % RECENT_PLACES];
        if (!frame->object || (recent->object == frame->object && recent->offset == frame->offset))
            continue;
        uint32_t index = store_object(names, frame->object, header, out);
        const Symbol *symbol = object_find_symbol(frame->object, frame->offset);
        /* Other code may yet get a name, or another one. */
        ObjectKind kind = object_key(frame->object)->kind;
        if (kind == OBJECT_FILE || (kind == OBJECT_KERNEL && symbol))
            *recent = (NamedPlace){frame->object, frame->offset};
        bool added = false;
        if (symbol)
            name_indexes_insert(&names->symbols, symbol, &added);
        if (added)
            extension_encode_symbol(out, &(StoredSymbol){index, symbol->unnamed, symbol->offset,
                                                         symbol->size, symbol->name});
    }
}

void stored_names_clear(StoredNames *names)
{
    name_indexes_clear(&names->objects);
    name_indexes_clear(&names->symbols);
    g_clear_pointer(&names->recent, g_free);
}
