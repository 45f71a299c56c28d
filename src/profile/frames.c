#include "profile/frames.h"

#include "base/arena.h"
#include "base/table.h"
#include "object/demangle.h"

/* A real function is known by its symbol, and an inlined one by its name. */
typedef struct {
    Object *object;
    const Symbol *symbol;
    const char *inlined_name;
    FrameKind kind;
    bool is_no_stack;
} FunctionKey;

static uint64_t hash_frame(Frame frame)
{
    return hash_pair((uintptr_t)frame.object + frame.kind, frame.offset);
}

static bool same_frame(Frame a, Frame b)
{
    return a.offset == b.offset && a.object == b.object && a.kind == b.kind;
}

static uint64_t hash_function(FunctionKey key)
{
    uint64_t within = key.inlined_name ? hash_string(key.inlined_name) : (uintptr_t)key.symbol;
    return hash_pair((uintptr_t)key.object + key.kind, within);
}

static bool same_function(FunctionKey a, FunctionKey b)
{
    return a.object == b.object && a.symbol == b.symbol && a.kind == b.kind &&
           a.is_no_stack == b.is_no_stack && g_strcmp0(a.inlined_name, b.inlined_name) == 0;
}

TABLE_DEFINE(FrameIds, frame_ids, Frame, FrameId, hash_frame, same_frame)
TABLE_DEFINE(FunctionIds, function_ids, FunctionKey, FunctionId, hash_function, same_function)

typedef struct {
    Frame frame;
    Sites sites; /* Empty until named. */
} Entry;

enum {
    RECENT_BITS = 13,
};

/* The last frame that hashed to this place. A hit here takes no probing, and so no branch that is
 * hard to predict. */
typedef struct {
    const Object *object;
    uint64_t offset;
    uint32_t kind; /* Plus one, so that a zeroed entry matches nothing. */
    FrameId id;
} Recent;

struct FrameTable {
    Recent recent[1 << RECENT_BITS];
    Naming naming;
    FrameIds frame_ids;
    GArray *entries;
    FunctionIds function_ids;
    GPtrArray *functions;
    Arena arena;
};

FrameTable *frame_table_new(Naming naming)
{
    FrameTable *table = g_new0(FrameTable, 1);
    table->naming = naming;
    table->entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    table->functions = g_ptr_array_new();
    return table;
}

void frame_table_free(FrameTable *table)
{
    frame_ids_clear(&table->frame_ids);
    function_ids_clear(&table->function_ids);
    g_array_unref(table->entries);
    g_ptr_array_unref(table->functions);
    arena_clear(&table->arena);
    g_free(table);
}

Naming frame_table_naming(const FrameTable *table)
{
    return table->naming;
}

void frame_table_set_naming(FrameTable *table, Naming naming)
{
    table->naming = naming;
    for (FrameId id = 0; id < table->entries->len; id++)
        g_array_index(table->entries, Entry, id).sites = (Sites){0};
}

FrameId frame_table_intern(FrameTable *table, const Frame *frame)
{
    bool added;
    FrameIdsSlot *slot = frame_ids_insert(&table->frame_ids, *frame, &added);
    if (added) {
        slot->value = table->entries->len;
        Entry entry = {.frame = *frame};
        g_array_append_val(table->entries, entry);
    }
    return slot->value;
}

G_GNUC_NO_INLINE static void make_recent(FrameTable *table, const StackFrame *frame, Recent *recent)
{
    FrameId id = frame_table_intern(table, &(Frame){frame->object, frame->offset, frame->kind});
    *recent = (Recent){frame->object, frame->offset, frame->kind + 1, id};
}

uint32_t frame_table_intern_stack(FrameTable *table, const StackFrame *frames, uint32_t depth,
                                  UnwindEnd end, FrameId *ids)
{
    for (uint32_t i = 0; i < depth; i++) {
        const StackFrame *frame = &frames[i];
        uint64_t hash = (frame->offset + (uintptr_t)frame->object) * 0x9e3779b97f4a7c15;
        Recent *recent = &table->recent[hash >> (64 - RECENT_BITS)];
        if (G_UNLIKELY(recent->offset != frame->offset || recent->object != frame->object ||
                       recent->kind != frame->kind + 1))
            make_recent(table, frame, recent);
        ids[i] = recent->id;
    }
    if (end == UNWIND_END_NOT_TAKEN)
        ids[0] = frame_table_intern(table, &FRAME_NO_STACK);
    if (unwind_end_is_truncated(end))
        ids[depth++] = frame_table_intern(table, &(Frame){.kind = FRAME_TRUNCATED});
    return depth;
}

uint32_t frame_table_count(const FrameTable *table)
{
    return table->entries->len;
}

Frame frame_table_frame(const FrameTable *table, FrameId id)
{
    return g_array_index(table->entries, Entry, id).frame;
}

static const char *display_name(FrameTable *table, FunctionKey key)
{
    const char *name = key.symbol ? key.symbol->name : key.inlined_name;
    if (key.is_no_stack)
        return "[no stack]";
    if (!name)
        return key.kind == FRAME_TRUNCATED ? "[truncated]" : "[unknown]";
    g_autofree char *demangled = demangle(name);
    return demangled ? arena_string(&table->arena, demangled) : name;
}

static FunctionId intern_function(FrameTable *table, FunctionKey key)
{
    bool added;
    FunctionIdsSlot *slot = function_ids_insert(&table->function_ids, key, &added);
    if (added) {
        slot->value = table->functions->len;
        Function *function = arena_new(&table->arena, Function, 1);
        *function = (Function){
            .name = display_name(table, key),
            .object = key.object,
            .symbol = key.symbol,
            .kind = key.kind,
            .inlined = key.inlined_name != NULL,
        };
        g_ptr_array_add(table->functions, function);
    }
    return slot->value;
}

static Sites name_frame(FrameTable *table, Frame frame)
{
    Naming naming = table->naming;
    const SourceLevel *levels = NULL;
    size_t level_count = 0;
    FunctionKey real = {.object = frame.object,
                        .kind = frame.kind,
                        .is_no_stack = same_frame(frame, FRAME_NO_STACK)};
    if (frame.object) {
        real.symbol = object_find_symbol(frame.object, frame.offset);
        if (naming.inlines || naming.lines)
            level_count = object_find_source(frame.object, frame.offset, naming.lines, &levels);
    }

    /* Without inlines, the one site is the real function at the innermost line. */
    uint32_t count = naming.inlines && level_count > 0 ? (uint32_t)level_count : 1;
    Site *sites = arena_new(&table->arena, Site, count);
    for (uint32_t i = 0; i < count; i++) {
        FunctionKey key = real;
        if (i + 1 < count) {
            key.symbol = NULL;
            key.inlined_name = levels[i].inlined_name;
        }
        sites[i].function = intern_function(table, key);
        if (i < level_count) {
            sites[i].file = levels[i].file;
            sites[i].line = levels[i].line;
        }
    }
    return (Sites){sites, count};
}

Sites frame_table_sites(FrameTable *table, FrameId id)
{
    Entry *entry = &g_array_index(table->entries, Entry, id);
    if (entry->sites.count == 0)
        entry->sites = name_frame(table, entry->frame);
    return entry->sites;
}

const Function *frame_table_function(const FrameTable *table, FunctionId id)
{
    return g_ptr_array_index(table->functions, id);
}
