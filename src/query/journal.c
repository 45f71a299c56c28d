#include "query/journal.h"

#include "base/fingerprint.h"
#include "query/selection.h"
#include "query/sieve.h"

#define UNSEEN (NO_NODE - 1)

TABLE_DEFINE(NodeTable, node_table, uint64_t, NodeId, hash_u64, TABLE_SAME)
TABLE_DEFINE(IndexTable, index_table, const void *, uint32_t, hash_pointer, TABLE_SAME)

/* One level of the stack that was last added. */
typedef struct {
    uint32_t key;
    NodeId node;
} Step;

typedef struct {
    Journal *journal;
    bool by_place;
    uint32_t *function_of_place; /* Plus one; 0 until it is met. */
    IndexTable indices;          /* Of functions and of objects. */
    NodeTable children;
    FingerprintIds known; /* The nodes of whole stacks. */
    GArray *keys;         /* Of uint32_t: one stack, as places or as functions. */
    GArray *steps;
    uint32_t step_count;
} Builder;

bool journal_keeps_process(const Journal *journal, int32_t pid)
{
    return !journal->processes || pid == 0 ||
           g_hash_table_contains(journal->processes, GINT_TO_POINTER(pid));
}

static uint32_t intern_object(Builder *builder, Object *object)
{
    if (!object)
        return NO_OBJECT;
    bool added;
    IndexTableSlot *slot = index_table_insert(&builder->indices, object, &added);
    if (added) {
        slot->value = builder->journal->objects->len;
        g_ptr_array_add(builder->journal->objects, object);
    }
    return slot->value;
}

static uint32_t intern_function(Builder *builder, const Place *place)
{
    Journal *journal = builder->journal;
    uint32_t object = intern_object(builder, place->function->object);
    bool added;
    IndexTableSlot *slot = index_table_insert(&builder->indices, place->function, &added);
    if (added) {
        g_autofree char *label = function_label(place->function);
        JournalFunction function = {place->function, arena_string(&journal->arena, label), NULL,
                                    object};
        slot->value = journal->functions->len;
        g_array_append_val(journal->functions, function);
    }
    JournalFunction *function = &g_array_index(journal->functions, JournalFunction, slot->value);
    if (!function->file)
        function->file = place->file;
    return slot->value;
}

/* The places that stay of a frame are those from the result up to its real function. */
static PlaceId innermost_place(FramePlaces frame, KeptFrame kept)
{
    return kept.is_entry ? frame.first + frame.count - 1 : frame.first;
}

/* Also gives the place just beyond the outermost one that stays. */
static const KeptFrame *keep_frames(const Journal *journal, ProfileStack stack, uint32_t *count,
                                    PlaceId *end)
{
    *count = stack.depth;
    const KeptFrame *kept =
        journal->shape ? shape_apply(journal->shape, stack, count) : journal->kept;
    for (; *count > 0; (*count)--) {
        FramePlaces frame = journal->catalog->frames[stack.frames[kept[*count - 1].index]];
        PlaceId first = innermost_place(frame, kept[*count - 1]);
        for (*end = frame.first + frame.count; *end > first; (*end)--) {
            if (!journal->is_focus || journal->is_focus[*end - 1])
                return kept;
        }
    }
    return kept;
}

const KeptFrame *journal_keep_frames(const Journal *journal, StackId stack, uint32_t *count)
{
    PlaceId end;
    return keep_frames(journal, profile_stack(journal->catalog->profile, stack), count, &end);
}

static uint32_t function_of(Builder *builder, PlaceId place)
{
    if (G_UNLIKELY(!builder->function_of_place[place]))
        builder->function_of_place[place] =
            intern_function(builder, &builder->journal->catalog->places[place]) + 1;
    return builder->function_of_place[place] - 1;
}

/* Fills `keys` from the root, and gives their number. */
static uint32_t spell_stack(Builder *builder, ProfileStack stack)
{
    uint32_t count;
    PlaceId outermost_end = 0;
    const KeptFrame *kept = keep_frames(builder->journal, stack, &count, &outermost_end);
    uint32_t length = 0;
    for (uint32_t i = count; i-- > 0;) {
        FramePlaces frame = builder->journal->catalog->frames[stack.frames[kept[i].index]];
        if (G_UNLIKELY(length + frame.count > builder->keys->len))
            g_array_set_size(builder->keys, 2 * (length + frame.count));
        PlaceId end = i + 1 == count ? outermost_end : frame.first + frame.count;
        for (PlaceId place = end; place-- > innermost_place(frame, kept[i]);)
            g_array_index(builder->keys, uint32_t, length++) =
                builder->by_place ? place : function_of(builder, place);
    }
    return length;
}

/* Stacks in a row mostly begin alike, and that part needs no look-up. */
static NodeId descend(Builder *builder, NodeId parent, uint32_t depth, uint32_t key)
{
    if (G_UNLIKELY(depth == builder->steps->len))
        g_array_set_size(builder->steps, depth + 1);
    Step *step = &g_array_index(builder->steps, Step, depth);
    if (depth < builder->step_count && step->key == key)
        return step->node;

    bool added;
    NodeTableSlot *slot =
        node_table_insert(&builder->children, (uint64_t)parent << 32 | key, &added);
    if (added) {
        StackNode node = builder->by_place
                             ? (StackNode){parent, function_of(builder, key), key, depth}
                             : (StackNode){parent, key, .depth = depth};
        slot->value = builder->journal->nodes->len;
        g_array_append_val(builder->journal->nodes, node);
    }
    *step = (Step){key, slot->value};
    builder->step_count = depth + 1;
    return slot->value;
}

/* Most stacks differ from an earlier one only in addresses, and cost one look-up. */
static NodeId add_stack(Builder *builder, ProfileStack stack)
{
    uint32_t length = spell_stack(builder, stack);
    if (length == 0)
        return NO_NODE;
    const uint32_t *keys = &g_array_index(builder->keys, uint32_t, 0);
    bool added;
    FingerprintIdsSlot *slot = fingerprint_ids_insert(
        &builder->known, fingerprint_of(keys, length * sizeof *keys, 0), &added);
    for (uint32_t depth = 0; added && depth < length; depth++)
        slot->value = descend(builder, depth ? slot->value : NO_NODE, depth, keys[depth]);
    return slot->value;
}

/* A thread that changes its name is several tasks, which share `thread_name`. */
static Track *find_track(Journal *journal, IndexTable *threads, uint32_t metric, TaskId id)
{
    const Task *task = profile_task(journal->catalog->profile, id);
    bool added;
    IndexTableSlot *slot = index_table_insert(threads, task->thread_name, &added);
    if (added) {
        Track track = {metric, task, g_array_new(FALSE, FALSE, sizeof(uint32_t))};
        slot->value = journal->tracks->len;
        g_array_append_val(journal->tracks, track);
        if (journal->processes)
            g_hash_table_add(journal->processes, GINT_TO_POINTER(task->pid));
    }
    return &g_array_index(journal->tracks, Track, slot->value);
}

static void add_tracks(Builder *builder, uint32_t metric, Sieve *sieve)
{
    Journal *journal = builder->journal;
    const Profile *profile = journal->catalog->profile;
    const double *factors = journal->factors[metric];
    g_auto(IndexTable) threads = {0};
    for (uint32_t i = 0; i < profile->chunks->len; i++) {
        const SampleChunk *chunk = g_ptr_array_index(profile->chunks, i);
        bool kept[SAMPLE_CHUNK_SIZE];
        for (uint32_t row = 0; row < chunk->count; row++)
            kept[row] = factors[chunk->event[row]] != FACTOR_LEFT_OUT;
        if (sieve)
            sieve_sift(sieve, chunk, kept);
        for (uint32_t row = 0; row < chunk->count; row++) {
            NodeId *node = &journal->node_of_stack[chunk->stack[row]];
            if (kept[row] && *node == UNSEEN)
                *node = add_stack(builder, profile_stack(profile, chunk->stack[row]));
            if (!kept[row] || *node == NO_NODE)
                continue;
            Track *track = find_track(journal, &threads, metric, chunk->task[row]);
            uint32_t number = i * SAMPLE_CHUNK_SIZE + row;
            uint64_t weight = metric_weigh(chunk->period[row], factors[chunk->event[row]]);
            g_array_append_val(track->rows, number);
            cost_add(&track->cost, (Cost){weight, 1});
            journal->totals[metric] += weight;
        }
    }
}

static void fill(Journal *journal, const char *where, bool by_place)
{
    const Profile *profile = journal->catalog->profile;
    g_autofree uint32_t *function_of_place = g_new0(uint32_t, journal->catalog->place_count + 1);
    g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) steps = g_array_new(FALSE, TRUE, sizeof(Step));
    g_autoptr(Sieve) sieve = sieve_new(profile, where);
    Builder builder = {journal, by_place, function_of_place, .keys = keys, .steps = steps};
    for (uint32_t i = 0; i < journal->metrics->len; i++) {
        journal->factors[i] = metric_factors(journal_metric(journal, i), profile);
        add_tracks(&builder, i, sieve);
    }
    index_table_clear(&builder.indices);
    node_table_clear(&builder.children);
    fingerprint_ids_clear(&builder.known);
}

Journal *journal_new(const Catalog *catalog, GPtrArray *metrics, const Lens *lens, bool by_place)
{
    const Profile *profile = catalog->profile;
    Journal *journal = g_new(Journal, 1);
    *journal = (Journal){
        .catalog = catalog,
        .metrics = g_ptr_array_ref(metrics),
        .objects = g_ptr_array_new(),
        .functions = g_array_new(FALSE, FALSE, sizeof(JournalFunction)),
        .nodes = g_array_new(FALSE, FALSE, sizeof(StackNode)),
        .tracks = g_array_new(FALSE, FALSE, sizeof(Track)),
        .processes = lens_drops_samples(lens) ? g_hash_table_new(NULL, NULL) : NULL,
        .shape = shape_new(profile, lens),
        .is_focus = lens->focus ? places_passing(catalog, lens->focus) : NULL,
    };
    journal->totals = arena_new(&journal->arena, uint64_t, metrics->len + 1);
    journal->factors = arena_new(&journal->arena, double *, metrics->len + 1);
    journal->node_of_stack = arena_new(&journal->arena, NodeId, profile->stacks->len + 1);
    journal->kept = arena_new(&journal->arena, KeptFrame, STACK_MAX_DEPTH + 1);
    for (StackId id = 0; id < profile->stacks->len; id++)
        journal->node_of_stack[id] = UNSEEN;
    for (uint32_t i = 0; i <= STACK_MAX_DEPTH; i++)
        journal->kept[i].index = i;
    fill(journal, lens->where, by_place);
    return journal;
}

void journal_free(Journal *journal)
{
    for (uint32_t i = 0; i < journal->tracks->len; i++)
        g_array_unref(journal_track(journal, i)->rows);
    for (uint32_t i = 0; i < journal->metrics->len; i++)
        g_free(journal->factors[i]);
    g_ptr_array_unref(journal->metrics);
    g_ptr_array_unref(journal->objects);
    g_array_unref(journal->functions);
    g_array_unref(journal->nodes);
    g_array_unref(journal->tracks);
    g_clear_pointer(&journal->shape, shape_free);
    g_clear_pointer(&journal->processes, g_hash_table_unref);
    g_free(journal->is_focus);
    arena_clear(&journal->arena);
    g_free(journal);
}

Cost *journal_costs(const Journal *journal, uint32_t metric, bool inclusive)
{
    Cost *costs = g_new0(Cost, journal->nodes->len + 1);
    for (uint32_t i = 0; i < journal->tracks->len; i++) {
        const Track *track = journal_track(journal, i);
        for (uint32_t row = 0; track->metric == metric && row < track->rows->len; row++) {
            Entry entry = journal_entry(journal, track, row);
            cost_add(&costs[entry.node], (Cost){entry.weight, 1});
        }
    }
    for (NodeId id = journal->nodes->len; inclusive && id-- > 0;) {
        NodeId parent = journal_node(journal, id)->parent;
        if (parent != NO_NODE)
            cost_add(&costs[parent], costs[id]);
    }
    return costs;
}

static int compare_nodes(const void *left, const void *right, void *data)
{
    const StackNode *a = journal_node(data, *(const NodeId *)left);
    const StackNode *b = journal_node(data, *(const NodeId *)right);
    if (a->depth != b->depth)
        return a->depth < b->depth ? -1 : 1;
    if (a->parent != b->parent)
        return a->parent < b->parent ? -1 : 1;
    return strcmp(journal_function(data, a->function)->label,
                  journal_function(data, b->function)->label);
}

NodeId *journal_depth_first(const Journal *journal)
{
    uint32_t count = journal->nodes->len;
    g_autofree NodeId *sorted = g_new(NodeId, count + 1);
    g_autofree uint32_t *sizes = g_new0(uint32_t, count + 1);
    for (NodeId id = count; id-- > 0;) {
        sorted[id] = id;
        sizes[MIN(journal_node(journal, id)->parent, count)] += ++sizes[id];
    }
    g_qsort_with_data(sorted, (int)count, sizeof *sorted, compare_nodes, (Journal *)journal);

    /* Where each node's next callee goes. The last is for roots. */
    g_autofree uint32_t *next = g_new0(uint32_t, count + 1);
    NodeId *order = g_new0(NodeId, count + 1);
    for (uint32_t i = 0; i < count; i++) {
        NodeId id = sorted[i];
        uint32_t *position = &next[MIN(journal_node(journal, id)->parent, count)];
        order[*position] = id;
        next[id] = *position + 1;
        *position += sizes[id];
    }
    return order;
}
