#include "query/listing.h"

#include "object/demangle.h"

enum {
    MOST_NOTICES = 3,
};

static uint64_t hash_line(const ListingLine *line)
{
    return hash_pair(hash_pointer(line->caller), line->number);
}

static bool same_line(const ListingLine *a, const ListingLine *b)
{
    return a->caller == b->caller && a->number == b->number && a->function == b->function &&
           a->text == b->text;
}

TABLE_DEFINE(LineTable, line_table, const ListingLine *, ListingLine *, hash_line, same_line)
TABLE_DEFINE(NameTable, name_table, const char *, const char *, hash_string, TABLE_SAME_STRING)
TABLE_DEFINE(ByNumber, by_number, uint64_t, ListingInstruction *, hash_u64, TABLE_SAME)

typedef struct {
    Listing *listing;
    LineTable lines;
    NameTable names; /* Demangled. */
    ByNumber by_offset;
    uint32_t longest; /* Of the instructions. */
    uint32_t troubled_files;
} Builder;

static ListingCosts new_costs(Listing *listing)
{
    uint32_t count = listing->selections->count;
    Cost *costs = arena_new(&listing->arena, Cost, 2 * (size_t)count + 1);
    return (ListingCosts){costs, costs + count};
}

static const char *function_of(Builder *builder, const SourceLevel *level)
{
    if (!level->inlined_name)
        return builder->listing->routine->name;
    NameTableSlot *slot = name_table_insert(&builder->names, level->inlined_name, NULL);
    if (!slot->value) {
        g_autofree char *demangled = demangle(level->inlined_name);
        slot->value =
            arena_string(&builder->listing->arena, demangled ? demangled : level->inlined_name);
    }
    return slot->value;
}

static const SourceText *text_of(Builder *builder, const char *path)
{
    Listing *listing = builder->listing;
    SourceText *text = g_hash_table_lookup(listing->texts, path);
    if (text)
        return text;
    text = source_text_new(listing->routine->object, path);
    g_hash_table_insert(listing->texts, g_strdup(path), text);
    /* Text that may be wrong is always pointed out. */
    if (text->trouble && (text->lines->len || builder->troubled_files++ < MOST_NOTICES))
        g_ptr_array_add(listing->notices, g_strdup(text->trouble));
    return text;
}

static ListingLine *intern_line(Builder *builder, ListingLine *caller, const SourceLevel *level)
{
    Listing *listing = builder->listing;
    ListingLine line = {
        .caller = caller,
        .function = function_of(builder, level),
        .file = level->file,
        .number = level->line,
        .depth = caller ? caller->depth + 1 : 0,
        .index = listing->lines->len,
        .text = level->file ? text_of(builder, level->file) : NULL,
    };
    LineTableSlot *slot = line_table_insert(&builder->lines, &line, NULL);
    if (!slot->value) {
        line.costs = new_costs(listing);
        slot->key = slot->value = arena_copy(&listing->arena, &line, sizeof line);
        g_ptr_array_add(listing->lines, slot->value);
    }
    return slot->value;
}

/* Unless it is outside the inlined function that is meant. */
static void add_instruction(Builder *builder, const Instruction *code, const Symbol *part)
{
    Listing *listing = builder->listing;
    const Routine *routine = listing->routine;
    const SourceLevel *levels;
    size_t count = object_find_source(routine->object, code->offset, true, &levels);
    while (routine->inlined && count &&
           !(levels[count - 1].inlined_name &&
             g_str_equal(function_of(builder, &levels[count - 1]), routine->inlined)))
        count--;
    if (routine->inlined && !count)
        return;
    ListingLine *line = NULL;
    bool is_placed = count > 1 || (count == 1 && levels->file);
    while (is_placed && count)
        line = intern_line(builder, line, &levels[--count]);
    ListingInstruction *instruction = &listing->instructions[listing->instruction_count++];
    *instruction = (ListingInstruction){*code, part, line, .costs = new_costs(listing)};
    by_number_insert(&builder->by_offset, code->offset, NULL)->value = instruction;
    builder->longest = MAX(builder->longest, code->size);
}

static ListingInstruction *instruction_covering(const Builder *builder, uint64_t offset)
{
    for (uint32_t back = 0; back < builder->longest; back++) {
        ListingInstruction **found = by_number_find(&builder->by_offset, offset - back);
        if (found)
            return back < (*found)->code.size ? *found : NULL;
    }
    return NULL;
}

static void add_instructions(Builder *builder, const GArray *code)
{
    Listing *listing = builder->listing;
    listing->instructions = arena_new(&listing->arena, ListingInstruction, code->len + 1);
    const Symbol *part = listing->routine->symbol;
    for (guint i = 0; i < code->len; i++) {
        const Instruction *instruction = &g_array_index(code, Instruction, i);
        if (instruction->offset - part->offset >= part->size)
            part = object_find_symbol(listing->routine->object, instruction->offset) ?: part;
        add_instruction(builder, instruction, part);
    }
    for (uint32_t i = 0; i < listing->instruction_count; i++) {
        ListingInstruction *jump = &listing->instructions[i];
        if (jump->code.flow == FLOW_JUMP && jump->code.has_target)
            jump->target = instruction_covering(builder, jump->code.target_offset);
    }
}

/* Adds to a total unless this path has already. `last` is one more than the last path that did. */
static void add_once(Cost *total, uint32_t *last, uint32_t path, Cost cost)
{
    if (*last != path + 1)
        cost_add(total, cost);
    *last = path + 1;
}

static void add_costs(Listing *listing, uint32_t number, const ByNumber *by_frame)
{
    const Selection *selection = listing->selections->selections[number];
    const Place *places = selection->catalog->places;
    const GArray *paths = listing->routine->paths[number];
    g_autofree uint32_t *last_of_instruction = g_new0(uint32_t, listing->instruction_count + 1);
    g_autofree uint32_t *last_of_line = g_new0(uint32_t, listing->lines->len + 1);
    for (uint32_t i = 0; paths && i < paths->len; i++) {
        const Path *path = &selection->paths[g_array_index(paths, uint32_t, i)];
        ListingInstruction **found = by_number_find(by_frame, places[path->self].frame);
        if (found)
            cost_add(&(*found)->costs.self[number], path->cost);
        if (found && (*found)->line)
            cost_add(&(*found)->line->costs.self[number], path->cost);
        for (uint32_t level = 0; level < path->length; level++) {
            found = by_number_find(by_frame, places[path->places[level]].frame);
            if (!found)
                continue;
            add_once(&(*found)->costs.total[number],
                     &last_of_instruction[*found - listing->instructions], i, path->cost);
            for (const ListingLine *line = (*found)->line; line; line = line->caller)
                add_once(&line->costs.total[number], &last_of_line[line->index], i, path->cost);
        }
    }
}

static void weigh(const Builder *builder)
{
    Listing *listing = builder->listing;
    const GArray *frames = listing->routine->frames;
    g_auto(ByNumber) by_frame = {0};
    for (guint i = 0; i < frames->len; i++) {
        FrameTable *table = listing->selections->selections[0]->catalog->profile->frames;
        FrameId frame = g_array_index(frames, FrameId, i);
        ListingInstruction *instruction =
            instruction_covering(builder, frame_table_frame(table, frame).offset);
        if (instruction)
            by_number_insert(&by_frame, frame, NULL)->value = instruction;
    }
    for (uint32_t i = 0; i < listing->selections->count; i++)
        add_costs(listing, i, &by_frame);
}

static void add_notices(const Builder *builder)
{
    Listing *listing = builder->listing;
    Object *object = listing->routine->object;
    if (builder->troubled_files > MOST_NOTICES)
        g_ptr_array_add(listing->notices, g_strdup_printf("no source for %u more of its files",
                                                          builder->troubled_files - MOST_NOTICES));
    if (listing->lines->len == 0 && object_key(object)->kind == OBJECT_FILE)
        g_ptr_array_add(listing->notices,
                        g_strdup_printf("no source: neither %s nor a debug file beside it or in "
                                        "/usr/lib/debug has lines for this function; build it "
                                        "with -g, or install its debug package",
                                        object_key(object)->path));
}

Listing *listing_new(const Selections *selections, const Routine *routine, Syntax syntax,
                     GError **error)
{
    g_autoptr(Listing) listing = g_new(Listing, 1);
    *listing = (Listing){
        selections,
        routine,
        .lines = g_ptr_array_new(),
        .notices = g_ptr_array_new_with_free_func(g_free),
        .texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                       (GDestroyNotify)source_text_free),
    };
    g_autoptr(GArray) code =
        code_disassemble(routine->object, routine->symbol, syntax, &listing->arena, error);
    if (!code) {
        g_prefix_error(error, "cannot list %s: ", routine->name);
        return NULL;
    }
    Builder builder = {listing};
    add_instructions(&builder, code);
    weigh(&builder);
    add_notices(&builder);
    line_table_clear(&builder.lines);
    name_table_clear(&builder.names);
    by_number_clear(&builder.by_offset);
    return g_steal_pointer(&listing);
}

void listing_free(Listing *listing)
{
    g_ptr_array_unref(listing->lines);
    g_ptr_array_unref(listing->notices);
    g_hash_table_unref(listing->texts);
    arena_clear(&listing->arena);
    g_free(listing);
}
