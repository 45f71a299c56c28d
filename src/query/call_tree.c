#include "query/call_tree.h"

#include <math.h>

enum {
    WINDOW_SIZE = 6,
    PREFETCH_DISTANCE = 12,
};

/* A tail's cost and its next few classes. A row's tails lie far apart in memory, but their windows
 * lie together, so the paths are visited once in WINDOW_SIZE levels and not at each. */
typedef struct {
    Cost cost;
    ClassId classes[WINDOW_SIZE]; /* By depth, modulo the size. */
} Window;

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
    uint32_t depth;    /* How many places of each tail lie in the node and above it. */
    uint32_t *members; /* The indices of its tails. */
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
    uint32_t *moved;

    const Tail *tails;
    Window *windows;   /* One for each tail. */
    uint32_t *members; /* Shared out among the jobs. */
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
    tree->moved = g_new(uint32_t, selection->path_count);
    tree->windows = g_new(Window, selection->path_count);
    tree->members = g_new(uint32_t, selection->path_count);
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
    g_free(tree->windows);
    g_free(tree->members);
    g_free(tree);
}

static CallNode *node_at(const CallTree *tree, uint32_t index)
{
    return &g_array_index(tree->nodes, CallNode, index);
}

static void fill_windows(CallTree *tree, const Job *job)
{
    const Path *paths = tree->paths;
    const Tail *tails = tree->tails;
    const ClassId *class_of_place = tree->class_of_place;
    for (uint32_t i = 0; i < job->count; i++) {
        if (i + 2 * PREFETCH_DISTANCE < job->count) {
            __builtin_prefetch(&paths[tails[job->members[i + 2 * PREFETCH_DISTANCE]].path]);
            Tail soon = tails[job->members[i + PREFETCH_DISTANCE]];
            __builtin_prefetch(paths[soon.path].places + soon.start + job->depth);
        }
        Tail tail = tails[job->members[i]];
        Path path = paths[tail.path];
        Window *window = &tree->windows[job->members[i]];
        window->cost = path.cost;
        uint32_t start = tail.start + job->depth;
        for (uint32_t k = 0; k < WINDOW_SIZE; k++)
            window->classes[k] =
                start + k < path.length ? class_of_place[path.places[start + k]] : tree->end;
    }
}

static void fill_buckets(CallTree *tree, const Job *job)
{
    uint32_t column = job->depth % WINDOW_SIZE;
    for (uint32_t i = 0; i < job->count; i++) {
        const Window *window = &tree->windows[job->members[i]];
        ClassId next = window->classes[column];
        tree->next_classes[i] = next;
        Bucket *bucket = &tree->buckets[next];
        if (G_UNLIKELY(bucket->count++ == 0)) {
            bucket->first = i;
            tree->used[tree->used_count++] = next;
        }
        cost_add(&bucket->cost, window->cost);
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
        Tail tail = tree->tails[job->members[bucket->first]];
        CallNode child = {
            .places = tree->paths[tail.path].places + tail.start + job->depth,
            .length = 1,
            .parent = job->node,
        };
        Job child_job = {tree->nodes->len, job->depth + 1, job->members + kept, bucket->count};
        g_array_append_val(tree->nodes, child);
        g_array_append_val(tree->jobs, child_job);
        bucket->target = kept + 1;
        kept += bucket->count;
    }
    for (uint32_t i = 0; i < job->count; i++) {
        Bucket *bucket = &tree->buckets[tree->next_classes[i]];
        if (bucket->target)
            tree->moved[bucket->target++ - 1] = job->members[i];
    }
    memcpy(job->members, tree->moved, kept * sizeof(uint32_t));
}

static bool all_go_on_together(const CallTree *tree, const Job *job)
{
    uint32_t column = job->depth % WINDOW_SIZE;
    ClassId next = tree->windows[job->members[0]].classes[column];
    for (uint32_t i = 1; i < job->count; i++) {
        if (tree->windows[job->members[i]].classes[column] != next)
            return false;
    }
    return next != tree->end;
}

static void lengthen_node(CallTree *tree, Job *job)
{
    for (;; job->depth++) {
        if (job->depth % WINDOW_SIZE == 0)
            fill_windows(tree, job);
        if (job->node == CALL_TREE_ROOT || !all_go_on_together(tree, job))
            return;
        node_at(tree, job->node)->length++;
    }
}

static void run_job(CallTree *tree, Job job, const Pruning *pruning)
{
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

void call_tree_build(CallTree *tree, const Tail *tails, uint32_t count, const Pruning *pruning)
{
    tree->tails = tails;
    for (uint32_t i = 0; i < count; i++)
        tree->members[i] = i;
    g_array_set_size(tree->nodes, 1);
    *node_at(tree, CALL_TREE_ROOT) = (CallNode){0};
    run_job(tree, (Job){CALL_TREE_ROOT, 0, tree->members, count}, pruning);
    while (tree->jobs->len) {
        Job job = g_array_index(tree->jobs, Job, tree->jobs->len - 1);
        g_array_set_size(tree->jobs, tree->jobs->len - 1);
        run_job(tree, job, pruning);
    }
}

CallTree *call_tree_of_paths(const Selection *selection, const Pruning *pruning)
{
    g_autofree Tail *tails = g_new(Tail, selection->path_count + 1);
    for (uint32_t i = 0; i < selection->path_count; i++)
        tails[i] = (Tail){i, 0};
    CallTree *tree = call_tree_new(selection, &selection->query.keys);
    call_tree_build(tree, tails, selection->path_count, pruning);
    tree->tails = NULL;
    return tree;
}

uint32_t call_tree_node_count(const CallTree *tree)
{
    return tree->nodes->len;
}

const CallNode *call_tree_node(const CallTree *tree, uint32_t index)
{
    return node_at(tree, index);
}
