#include "query/selection.h"

TABLE_DEFINE(ContextTable, context_table, uint64_t, ClassId, hash_u64, TABLE_SAME)

typedef struct {
    uint64_t period;
    StackId stack;
    ClassId context;
} Pick;

typedef struct {
    Pick *picks;
    size_t count;
} Picks;

static PlaceId self_of(const Catalog *catalog, StackId stack)
{
    return catalog->frames[profile_stack(catalog->profile, stack).frames[0]].self;
}

static ClassId classify(Selection *selection, ContextTable *known, Context context)
{
    bool added;
    uint64_t key = (uint64_t)context.task << 32 | (uint32_t)context.cpu;
    ContextTableSlot *slot = context_table_insert(known, key, &added);
    if (added)
        slot->value = classes_intern(selection->contexts, &(Subject){selection->catalog, context});
    return slot->value;
}

static bool is_wanted(const Selection *selection, const SampleChunk *chunk, uint32_t index)
{
    const Catalog *catalog = selection->catalog;
    if (chunk->event[index] != selection->query.event)
        return false;
    return !selection->query.hide_unresolved ||
           !place_is_unresolved(&catalog->places[self_of(catalog, chunk->stack[index])]);
}

static Picks pick_samples(Selection *selection)
{
    const GPtrArray *chunks = selection->catalog->profile->chunks;
    g_auto(ContextTable) known = {0};
    Picks all = {g_new0(Pick, (size_t)chunks->len * SAMPLE_CHUNK_SIZE)};
    for (uint32_t c = 0; c < chunks->len; c++) {
        const SampleChunk *chunk = g_ptr_array_index(chunks, c);
        for (uint32_t i = 0; i < chunk->count; i++) {
            if (!is_wanted(selection, chunk, i))
                continue;
            ClassId context = classify(selection, &known, (Context){chunk->task[i], chunk->cpu[i]});
            all.picks[all.count++] = (Pick){chunk->period[i], chunk->stack[i], context};
        }
    }
    return all;
}

static void sort_by_context(Picks *all, uint32_t context_count)
{
    if (context_count <= 1)
        return;
    g_autofree size_t *next = g_new0(size_t, (size_t)context_count + 1);
    for (size_t i = 0; i < all->count; i++)
        next[all->picks[i].context + 1]++;
    for (ClassId context = 1; context < context_count; context++)
        next[context] += next[context - 1];
    g_autofree Pick *unsorted = all->picks;
    all->picks = g_new0(Pick, all->count);
    for (size_t i = 0; i < all->count; i++)
        all->picks[next[unsorted[i].context]++] = unsorted[i];
}

/* Returns the stack of each path. */
static StackId *sum_paths(Selection *selection, const Picks *all)
{
    const Catalog *catalog = selection->catalog;
    uint32_t context_count = classes_count(selection->contexts);
    /* The path's index plus one. What an earlier context left here is too small to be taken. */
    g_autofree uint32_t *path_of_stack = g_new0(uint32_t, catalog->profile->stacks->len);
    StackId *stacks = g_new0(StackId, all->count);
    selection->paths = g_new(Path, all->count);
    selection->context_starts = g_new0(uint32_t, (size_t)context_count + 1);
    for (size_t i = 0; i < all->count; i++) {
        const Pick *pick = &all->picks[i];
        uint32_t *number = &path_of_stack[pick->stack];
        if (*number <= selection->context_starts[pick->context]) {
            stacks[selection->path_count] = pick->stack;
            selection->paths[selection->path_count] = (Path){.self = self_of(catalog, pick->stack)};
            *number = ++selection->path_count;
            selection->context_starts[pick->context + 1] = selection->path_count;
        }
        cost_add(&selection->paths[*number - 1].cost, (Cost){pick->period, 1});
        cost_add(&selection->total, (Cost){pick->period, 1});
    }
    return stacks;
}

static size_t count_places(const Catalog *catalog, ProfileStack stack)
{
    size_t count = 0;
    for (uint32_t i = 0; i < stack.depth; i++)
        count += catalog->frames[stack.frames[i]].count;
    return count;
}

/* Leaf first. Returns how many were written. */
static uint32_t spell_stack(const Selection *selection, ProfileStack stack,
                            const PlaceId *stand_ins, PlaceId *places)
{
    const Catalog *catalog = selection->catalog;
    bool hides = selection->query.hide_unresolved;
    uint32_t length = 0;
    for (uint32_t i = 0; i < stack.depth; i++) {
        FramePlaces frame = catalog->frames[stack.frames[i]];
        for (PlaceId place = frame.first; place < frame.first + frame.count; place++) {
            if (!hides || !place_is_unresolved(&catalog->places[place]))
                places[length++] = stand_ins[place];
        }
    }
    return length;
}

static void reverse(PlaceId *places, uint32_t length)
{
    for (uint32_t i = 0; i < length / 2; i++) {
        PlaceId place = places[i];
        places[i] = places[length - 1 - i];
        places[length - 1 - i] = place;
    }
}

/* For each place, the first that the query cannot tell from it. */
static PlaceId *choose_stand_ins(const Selection *selection)
{
    const Catalog *catalog = selection->catalog;
    Keys keys = selection->query.keys;
    for (uint32_t i = 0; i < selection->query.tree_keys.count; i++)
        keys_add(&keys, selection->query.tree_keys.ids[i]);
    g_autoptr(Classes) classes = classes_new(&keys, SCOPE_PLACE);
    g_autofree ClassId *class_of_place = classes_intern_places(classes, catalog);
    g_autofree PlaceId *first_of_class = g_new0(PlaceId, classes_count(classes));
    for (PlaceId place = catalog->place_count; place-- > 0;)
        first_of_class[class_of_place[place]] = place;
    PlaceId *stand_ins = g_new0(PlaceId, catalog->place_count);
    for (PlaceId place = 0; place < catalog->place_count; place++)
        stand_ins[place] = first_of_class[class_of_place[place]];
    return stand_ins;
}

static uint64_t path_hash(const Path *path)
{
    return hash_pair(path->self, hash_bytes(path->places, path->length * sizeof(PlaceId)));
}

static bool path_same(const Path *first, const Path *second)
{
    return first->self == second->self && first->length == second->length &&
           memcmp(first->places, second->places, first->length * sizeof(PlaceId)) == 0;
}

TABLE_DEFINE(PathSet, path_set, Path *, bool, path_hash, path_same)

/* Stacks that differ only in addresses within functions are most of a recording's, so paths that
 * read the same are merged. */
static void spell_paths(Selection *selection, const StackId *stacks)
{
    const Profile *profile = selection->catalog->profile;
    size_t count = 0;
    for (uint32_t i = 0; i < selection->path_count; i++)
        count += count_places(selection->catalog, profile_stack(profile, stacks[i]));
    g_autofree PlaceId *stand_ins = choose_stand_ins(selection);
    PlaceId *next = selection->places = g_new(PlaceId, count);
    uint32_t kept = 0;
    uint32_t index = 0;
    for (ClassId context = 0; context < classes_count(selection->contexts); context++) {
        g_auto(PathSet) known = {0};
        for (; index < selection->context_starts[context + 1]; index++) {
            Path summed = selection->paths[index];
            ProfileStack stack = profile_stack(profile, stacks[index]);
            uint32_t length = spell_stack(selection, stack, stand_ins, next);
            if (selection->query.order == PATH_FROM_ROOT)
                reverse(next, length);
            selection->paths[kept] = (Path){next, length, stand_ins[summed.self]};
            bool added;
            cost_add(&path_set_insert(&known, &selection->paths[kept], &added)->key->cost,
                     summed.cost);
            kept += added;
            next += added ? length : 0;
        }
        selection->context_starts[context + 1] = kept;
    }
    selection->path_count = kept;
}

Selection *selection_new(const Catalog *catalog, const Query *query)
{
    Selection *selection = g_new0(Selection, 1);
    selection->catalog = catalog;
    selection->query = *query;
    selection->contexts = classes_new(&query->keys, SCOPE_CONTEXT);

    Picks all = pick_samples(selection);
    sort_by_context(&all, classes_count(selection->contexts));
    g_autofree StackId *stacks = sum_paths(selection, &all);
    g_free(all.picks);
    if (query->order != PATH_NONE)
        spell_paths(selection, stacks);
    return selection;
}

void selection_free(Selection *selection)
{
    classes_free(selection->contexts);
    g_free(selection->paths);
    g_free(selection->context_starts);
    g_free(selection->places);
    g_free(selection);
}
