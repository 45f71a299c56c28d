#include "query/call_tree.h"

#include <math.h>

/* The tails of one node that go on to places of one class. */
typedef struct {
    Cost cost;
    uint32_t count;
    uint32_t first;  /* The index of one of them. */
    uint32_t target; /* Where the next of them is moved to, plus one; 0 if they are dropped. */
} Bucket;

/* A node whose children have still to be found. */
typedef struct {
    uint32_t node;
    uint32_t depth; /* How many places of each tail lie in the node and above it. */
    Tail *tails;
    uint32_t count;
} Job;

struct CallTree {
    const Path *paths;
    Classes *classes;
    ClassId *class_of_place;
    ClassId end; /* Stands for the place after a path's last. */
    GArray *nodes;
    GArray *jobs;

    Bucket *buckets; /* By class; zeroed between splits. */
    ClassId *used;   /* The classes whose buckets hold something. */
    uint32_t used_count;
    ClassId *next_classes; /* One for each tail of a job. */
    Tail *moved;
};

CallTree *call_tree_new(const Selection *selection, const Keys *keys)
{
    CallTree *tree = g_new0(CallTree, 1);
    tree->paths = selection->paths;
    tree->classes = classes_new(keys, SCOPE_PLACE);
    tree->class_of_place = classes_intern_places(tree->classes, selection->catalog);
    tree->end = classes_count(tree->classes);
    tree->nodes = g_array_new(FALSE, FALSE, sizeof(CallNode));
    tree->jobs = g_array_new(FALSE, FALSE, sizeof(Job));
    tree->buckets = g_new0(Bucket, (size_t)tree->end + 1);
    tree->used = g_new(ClassId, (size_t)tree->end + 1);
    tree->next_classes = g_new(ClassId, selection->path_count);
    tree->moved = g_new(Tail, selection->path_count);
    return tree;
}

void call_tree_free(CallTree *tree)
{
    classes_free(tree->classes);
    g_free(tree->class_of_place);
    g_array_unref(tree->nodes);
    g_array_unref(tree->jobs);
    g_free(tree->buckets);
    g_free(tree->used);
    g_free(tree->next_classes);
    g_free(tree->moved);
    g_free(tree);
}

static CallNode *node_at(const CallTree *tree, uint32_t index)
{
    return &g_array_index(tree->nodes, CallNode, index);
}

static void fill_buckets(CallTree *tree, const Job *job)
{
    for (uint32_t i = 0; i < job->count; i++) {
        const Path *path = &tree->paths[job->tails[i].path];
        uint32_t position = job->tails[i].start + job->depth;
        ClassId next =
            position < path->length ? tree->class_of_place[path->places[position]] : tree->end;
        tree->next_classes[i] = next;
        Bucket *bucket = &tree->buckets[next];
        if (G_UNLIKELY(bucket->count++ == 0)) {
            bucket->first = i;
            tree->used[tree->used_count++] = next;
        }
        cost_add(&bucket->cost, path->cost);
    }
}

static void empty_buckets(CallTree *tree)
{
    while (tree->used_count)
        tree->buckets[tree->used[--tree->used_count]] = (Bucket){0};
}

static int compare_buckets(const void *first_pointer, const void *second_pointer, void *data)
{
    const CallTree *tree = data;
    ClassId first = *(const ClassId *)first_pointer;
    ClassId second = *(const ClassId *)second_pointer;
    int order = cost_compare(tree->buckets[first].cost, tree->buckets[second].cost);
    return order ? order : classes_compare(tree->classes, first, second);
}

/* Brings the buckets that become children to the front of `used`, in order, and counts them. */
static uint32_t choose_children(CallTree *tree, const CallNode *node, const Pruning *pruning)
{
    double passed_on = (double)cost_minus(node->total, node->own).period;
    double relative_minimum = ceil(passed_on * (pruning->min_percent / 100));
    uint32_t count = 0;
    for (uint32_t i = 0; i < tree->used_count; i++) {
        ClassId next = tree->used[i];
        uint64_t period = tree->buckets[next].cost.period;
        if (next == tree->end || period < pruning->min_period || (double)period < relative_minimum)
            continue;
        tree->used[i] = tree->used[count];
        tree->used[count++] = next;
    }
    qsort_r(tree->used, count, sizeof(ClassId), compare_buckets, tree);
    return pruning->max_children ? MIN(count, pruning->max_children) : count;
}

/* Gives each child a job, over its own part of the parent's tails. */
static void add_children(CallTree *tree, const Job *job, uint32_t count)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        Bucket *bucket = &tree->buckets[tree->used[i]];
        Tail tail = job->tails[bucket->first];
        CallNode child = {
            .places = tree->paths[tail.path].places + tail.start + job->depth,
            .length = 1,
            .parent = job->node,
        };
        Job child_job = {tree->nodes->len, job->depth + 1, job->tails + kept, bucket->count};
        g_array_append_val(tree->nodes, child);
        g_array_append_val(tree->jobs, child_job);
        bucket->target = kept + 1;
        kept += bucket->count;
    }
    for (uint32_t i = 0; i < job->count; i++) {
        Bucket *bucket = &tree->buckets[tree->next_classes[i]];
        if (bucket->target)
            tree->moved[bucket->target++ - 1] = job->tails[i];
    }
    memcpy(job->tails, tree->moved, kept * sizeof(Tail));
}

/* How many more places, up to `limit`, all the tails have in common. */
static uint32_t count_shared(const CallTree *tree, const Job *job, uint32_t limit)
{
    const ClassId *class_of_place = tree->class_of_place;
    const PlaceId *model = NULL;
    for (uint32_t i = 0; i < job->count && limit; i++) {
        const Path *path = &tree->paths[job->tails[i].path];
        uint32_t position = job->tails[i].start + job->depth;
        const PlaceId *places = path->places + position;
        model = model ? model : places;
        limit = MIN(limit, path->length - position);
        uint32_t shared = 0;
        while (shared < limit && class_of_place[places[shared]] == class_of_place[model[shared]])
            shared++;
        limit = shared;
    }
    return limit;
}

/* A bounded look ahead, so that a last tail that turns off at once wastes little. */
static void lengthen_node(CallTree *tree, Job *job)
{
    enum {
        LOOK_AHEAD = 16
    };
    uint32_t shared;
    do {
        shared = count_shared(tree, job, LOOK_AHEAD);
        node_at(tree, job->node)->length += shared;
        job->depth += shared;
    } while (shared == LOOK_AHEAD);
}

static void run_job(CallTree *tree, Job job, const Pruning *pruning)
{
    if (job.node != CALL_TREE_ROOT)
        lengthen_node(tree, &job);
    fill_buckets(tree, &job);

    CallNode *node = node_at(tree, job.node);
    node->total = (Cost){0};
    for (uint32_t i = 0; i < tree->used_count; i++)
        cost_add(&node->total, tree->buckets[tree->used[i]].cost);
    node->own = tree->buckets[tree->end].cost;
    node->first_child = tree->nodes->len;
    node->child_count = choose_children(tree, node, pruning);
    if (node->child_count)
        add_children(tree, &job, node->child_count);
    empty_buckets(tree);
}

void call_tree_build(CallTree *tree, Tail *tails, uint32_t count, const Pruning *pruning)
{
    g_array_set_size(tree->nodes, 1);
    *node_at(tree, CALL_TREE_ROOT) = (CallNode){0};
    run_job(tree, (Job){CALL_TREE_ROOT, 0, tails, count}, pruning);
    while (tree->jobs->len) {
        Job job = g_array_index(tree->jobs, Job, tree->jobs->len - 1);
        g_array_set_size(tree->jobs, tree->jobs->len - 1);
        run_job(tree, job, pruning);
    }
}

uint32_t call_tree_node_count(const CallTree *tree)
{
    return tree->nodes->len;
}

const CallNode *call_tree_node(const CallTree *tree, uint32_t index)
{
    return node_at(tree, index);
}
