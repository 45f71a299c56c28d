/* Who started whom: a recording's processes as a tree, with what each cost.
 *
 * A node is one program that one process ran. An exec makes a new node, as the last child of the
 * one before, but the few moments between a fork and its exec belong to the new program. A pid that
 * is used again is another node. */
#pragma once

#include "perfdata/extension.h"
#include "profile/recording.h"
#include "query/cost.h"

typedef enum {
    ORIGIN_UNSEEN, /* It was running before the recording saw it. */
    ORIGIN_FORK,   /* It runs its parent's program. */
    ORIGIN_SPAWN,  /* A new process with a program of its own. */
    ORIGIN_EXEC,   /* It took its parent's place, in the same process. */
} Origin;

typedef struct LineageNode LineageNode;
struct LineageNode {
    int32_t pid;
    Origin origin;
    const char *name;             /* NULL if no record gave it. */
    const StoredProgram *program; /* NULL if its command line is unknown. */
    uint32_t threads;             /* All that it has had. */
    bool ended;
    uint64_t start; /* 0 when unknown. */
    uint64_t end;
    Cost self;
    Cost total;
    uint32_t depth;
    LineageNode *parent;
    LineageNode *first_child; /* Children are in the order of their starts. */
    LineageNode *next_sibling;
};

typedef struct {
    GPtrArray *nodes;   /* Each is followed by its descendants. */
    const Event *event; /* The first that has samples, which costs are of; or NULL. */
    Cost total;
    uint64_t first_time; /* Of any record. */
    uint64_t last_time;
    Arena arena;
} Lineage;

/* Replays the recording, which must outlive the result. */
Lineage *lineage_load(Recording *recording, GError **error);
void lineage_free(Lineage *lineage);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lineage, lineage_free)
