#include "query/lineage.h"

enum {
    /* A fork that worked this much before its exec keeps a node of its own. */
    BUSY_FORK_SAMPLES = 10,
    BUSY_FORK_NS = 10 * 1000 * 1000,
};

/* A node, and what only building it needs. */
typedef struct {
    LineageNode node;
    const Event *event; /* What `node.self` counts so far. */
    uint64_t exec_time;
    int32_t unseen_parent; /* Its pid, which may be described later. */
    uint32_t living;       /* Of its threads. */
    bool has_children;
    bool was_running; /* Its name was looked up, unlike that of a command which sonde starts. */
    bool placed;
} Draft;

typedef struct {
    const Draft *owner;
    bool alive;
} Member;

typedef struct {
    int32_t pid;
    uint64_t time;
} ExecKey;

static uint64_t hash_exec(ExecKey key)
{
    return hash_pair((uint64_t)key.pid, key.time);
}

#define SAME_EXEC(a, b) ((a).pid == (b).pid && (a).time == (b).time)

TABLE_DEFINE(DraftTable, draft_table, int32_t, Draft *, hash_u64, TABLE_SAME)
TABLE_DEFINE(MemberTable, member_table, int32_t, Member, hash_u64, TABLE_SAME)
TABLE_DEFINE(ProgramTable, program_table, ExecKey, StoredProgram *, hash_exec, SAME_EXEC)

typedef struct {
    Lineage *lineage;
    GPtrArray *drafts;     /* In the order of their first records. */
    DraftTable latest;     /* By pid. */
    DraftTable earliest;   /* By pid. */
    MemberTable members;   /* By tid. */
    ProgramTable programs; /* They are stored out of time order. */
} Builder;

static Draft *add_draft(Builder *builder, int32_t pid)
{
    Draft *draft = arena_new(&builder->lineage->arena, Draft, 1);
    draft->node.pid = pid;
    g_ptr_array_add(builder->drafts, draft);
    draft_table_insert(&builder->latest, pid, NULL)->value = draft;
    bool added;
    DraftTableSlot *earliest = draft_table_insert(&builder->earliest, pid, &added);
    if (added)
        earliest->value = draft;
    return draft;
}

static Member *join(Builder *builder, Draft *draft, int32_t tid, bool is_born)
{
    Member *member = &member_table_insert(&builder->members, tid, NULL)->value;
    if (member->owner != draft || (is_born && !member->alive)) {
        *member = (Member){draft, .alive = true};
        draft->node.threads++;
        draft->living++;
    }
    return member;
}

static Draft *find_process(Builder *builder, int32_t pid)
{
    Draft **known = draft_table_find(&builder->latest, pid);
    if (known)
        return *known;
    Draft *draft = add_draft(builder, pid);
    join(builder, draft, pid, false);
    return draft;
}

static void adopt(Draft *parent, Draft *child, Origin origin, uint64_t time)
{
    child->node.parent = &parent->node;
    child->node.origin = origin;
    child->node.start = time;
    parent->has_children = true;
}

static bool is_made_up(const Record *record)
{
    const struct perf_event_attr *attr = record->event ? &record->event->attr : NULL;
    bool is_timed = attr && attr->sample_id_all && (attr->sample_type & PERF_SAMPLE_TIME);
    return !record->time && (is_timed || (record->misc & PERF_RECORD_MISC_FORK_EXEC));
}

static void apply_fork(Builder *builder, const Record *record)
{
    int32_t parent_pid = record->task.parent_pid;
    if (record->pid != record->tid || record->pid == parent_pid) {
        join(builder, find_process(builder, record->pid), record->tid, true);
        return;
    }
    /* perf makes up a fork for each process that is already running. */
    if (is_made_up(record)) {
        find_process(builder, record->pid)->unseen_parent = parent_pid;
        return;
    }
    Draft *parent = find_process(builder, parent_pid);
    /* One that starts with the recording may have been found in procfs as well. */
    Draft **known = draft_table_find(&builder->latest, record->pid);
    bool described = known && (*known)->node.origin == ORIGIN_UNSEEN && !(*known)->node.ended &&
                     !(*known)->node.self.samples && !(*known)->has_children;
    Draft *child = described ? *known : add_draft(builder, record->pid);
    adopt(parent, child, ORIGIN_FORK, record->time);
    child->node.name = parent->node.name;
    join(builder, child, record->tid, true);
}

/* Whether the process has done nothing yet but get ready for an exec. */
static bool is_launcher(const Draft *draft, uint64_t time)
{
    const LineageNode *node = &draft->node;
    if (draft->has_children || node->threads > 1)
        return false;
    if (node->origin == ORIGIN_UNSEEN)
        return !draft->was_running || g_str_equal(node->name, "perf-exec");
    return node->origin == ORIGIN_FORK &&
           (node->self.samples < BUSY_FORK_SAMPLES || time - node->start < BUSY_FORK_NS);
}

static Draft *apply_exec(Builder *builder, Draft *before, const Record *record)
{
    Draft *draft = before;
    if (before->node.ended) {
        /* The pid has been used again, by a fork that was not recorded. */
        draft = add_draft(builder, record->pid);
    } else if (!is_launcher(before, record->time)) {
        draft = add_draft(builder, record->pid);
        adopt(before, draft, ORIGIN_EXEC, record->time);
        before->node.ended = true;
        before->node.end = record->time;
    }
    if (draft->node.origin != ORIGIN_EXEC)
        draft->node.origin = ORIGIN_SPAWN;
    if (!draft->node.start)
        draft->node.start = record->time;
    draft->exec_time = record->time;
    return draft;
}

static void apply_comm(Builder *builder, const Record *record)
{
    Draft *draft = find_process(builder, record->pid);
    /* Before Linux 3.16 an exec has no mark, and a fork that changes its name has likely made one.
     */
    bool may_be_exec = record->event && !record->event->attr.comm_exec && record->time &&
                       record->pid == record->tid && draft->node.origin == ORIGIN_FORK;
    if (may_be_exec || (record->misc & PERF_RECORD_MISC_COMM_EXEC))
        draft = apply_exec(builder, draft, record);
    join(builder, draft, record->tid, false);
    if (record->pid != record->tid)
        return;
    draft->node.name = arena_string(&builder->lineage->arena, record->comm);
    draft->was_running |= !record->time;
}

static void apply_exit(Builder *builder, const Record *record)
{
    Draft *draft = find_process(builder, record->pid);
    Member *member = join(builder, draft, record->tid, false);
    if (member->alive && --draft->living == 0) {
        draft->node.ended = true;
        draft->node.end = record->time;
    }
    member->alive = false;
}

static void apply_sample(Builder *builder, const Record *record)
{
    Lineage *lineage = builder->lineage;
    Draft *draft = find_process(builder, record->pid);
    /* A thread's very last samples have no id. */
    if (record->tid != -1)
        join(builder, draft, record->tid, false);
    if (!lineage->event || record->event->index < lineage->event->index)
        lineage->event = record->event;
    if (record->event != lineage->event)
        return;
    if (draft->event != record->event)
        draft->node.self = (Cost){0};
    draft->event = record->event;
    cost_add(&draft->node.self, (Cost){record->sample.period, 1});
}

static void apply_extension(Builder *builder, const Record *record)
{
    Extension extension = extension_open(record->payload);
    StoredProgram program;
    if (extension.kind != EXTENSION_PROGRAM ||
        !extension_decode_program(extension.payload, &program))
        return;
    Arena *arena = &builder->lineage->arena;
    program.words = program.size ? arena_copy(arena, program.words, program.size) : NULL;
    program_table_insert(&builder->programs, (ExecKey){program.pid, program.time}, NULL)->value =
        arena_copy(arena, &program, sizeof program);
}

static void (*const appliers[])(Builder *builder, const Record *record) = {
    [PERF_RECORD_FORK] = apply_fork,       [PERF_RECORD_COMM] = apply_comm,
    [PERF_RECORD_EXIT] = apply_exit,       [PERF_RECORD_SAMPLE] = apply_sample,
    [RECORD_EVENT_TYPE] = apply_extension,
};

static void observe(void *data, const Record *record)
{
    Builder *builder = data;
    if (record->type >= G_N_ELEMENTS(appliers) || !appliers[record->type])
        return;
    appliers[record->type](builder, record);
    Lineage *lineage = builder->lineage;
    if (record->time && record->time < FIRST_MADE_UP_TIME) {
        lineage->first_time =
            lineage->last_time ? MIN(lineage->first_time, record->time) : record->time;
        lineage->last_time = MAX(lineage->last_time, record->time);
    }
}

static void complete_draft(const Builder *builder, Draft *draft)
{
    LineageNode *node = &draft->node;
    if (draft->event != builder->lineage->event)
        node->self = (Cost){0};
    node->total = node->self;
    Draft **earliest = draft_table_find(&builder->earliest, node->pid);
    StoredProgram **program =
        draft->exec_time || (node->origin == ORIGIN_UNSEEN && *earliest == draft)
            ? program_table_find(&builder->programs, (ExecKey){node->pid, draft->exec_time})
            : NULL;
    if (program && (*program)->size)
        node->program = *program;
    int32_t parent_pid = program ? (*program)->parent : draft->unseen_parent;
    Draft **parent = parent_pid ? draft_table_find(&builder->earliest, parent_pid) : NULL;
    if (parent && !node->parent)
        node->parent = &(*parent)->node;
}

/* Parents that were read from procfs, or from a damaged file, may run in a circle. */
static void break_circles(const GPtrArray *drafts)
{
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    for (guint i = 0; i < drafts->len; i++) {
        Draft *at = drafts->pdata[i];
        for (; at && !at->node.depth; at = (Draft *)at->node.parent) {
            at->node.depth = 1;
            g_ptr_array_add(path, at);
        }
        if (at && !at->placed)
            at->node.parent = NULL;
        while (path->len)
            ((Draft *)g_ptr_array_steal_index_fast(path, path->len - 1))->placed = true;
    }
}

static void arrange(Lineage *lineage, const GPtrArray *drafts)
{
    LineageNode *first_root = NULL;
    for (guint i = drafts->len; i-- > 0;) {
        LineageNode *node = drafts->pdata[i];
        LineageNode **first = node->parent ? &node->parent->first_child : &first_root;
        node->next_sibling = *first;
        *first = node;
    }
    for (LineageNode *node = first_root; node;) {
        node->depth = node->parent ? node->parent->depth + 1 : 0;
        g_ptr_array_add(lineage->nodes, node);
        LineageNode *next = node->first_child;
        for (; node && !next; node = node->parent) {
            cost_add(node->parent ? &node->parent->total : &lineage->total, node->total);
            next = node->next_sibling;
        }
        node = next;
    }
}

Lineage *lineage_load(Recording *recording, GError **error)
{
    g_autoptr(Lineage) lineage = g_new0(Lineage, 1);
    g_autoptr(GPtrArray) drafts = g_ptr_array_new();
    lineage->nodes = g_ptr_array_new();
    Builder builder = {lineage, drafts};
    bool read = recording_observe(recording, observe, &builder, error);
    for (guint i = 0; i < drafts->len; i++)
        complete_draft(&builder, drafts->pdata[i]);
    break_circles(drafts);
    arrange(lineage, drafts);
    draft_table_clear(&builder.latest);
    draft_table_clear(&builder.earliest);
    member_table_clear(&builder.members);
    program_table_clear(&builder.programs);
    return read ? g_steal_pointer(&lineage) : NULL;
}

void lineage_free(Lineage *lineage)
{
    g_ptr_array_unref(lineage->nodes);
    arena_clear(&lineage->arena);
    g_free(lineage);
}
