/* A selection's cost, in one row for each combination of its keys' values. */
#pragma once

#include "query/selection.h"

/* A path from one of its places on. */
typedef struct {
    uint32_t path;
    uint32_t start;
} Tail;

typedef struct {
    Cost self;  /* Of the samples taken in the row. */
    Cost total; /* Of those that have it anywhere on their stack, each counted once. */
    ClassId context;
    ClassId place_class;
    PlaceId place;         /* One of the row's. */
    uint32_t tail_count;   /* One for each path in `total`. */
    uint32_t longest_tail; /* Orders a caller and a callee that cost the same. */
    uint32_t last_path;    /* While paths are walked: one more than the last that came here. */
    /* NULL until they are collected. A path that was sampled in the row is whole; any other
     * starts where it first meets the row. */
    Tail *tails;
} Row;

typedef struct {
    const Selection *selection;
    bool totals; /* Without it, a row's total is its self cost. */
    Classes *place_classes;
    ClassId *class_of_place;
    GArray *rows;      /* Of Row, in order of context. */
    GPtrArray *ranked; /* The same rows, as last sorted. */
    Tail *tails;
} Grouping;

typedef enum {
    RANK_BY_SELF,
    RANK_BY_SELF_THEN_TOTAL,
    RANK_BY_TOTAL,
    RANK_BY_TOTAL_CALLERS_FIRST,
} Ranking;

/* The selection must outlive it. */
Grouping *grouping_new(const Selection *selection, bool totals);
void grouping_free(Grouping *grouping);

/* Dearest first. Rows of equal cost go by their values. */
void grouping_sort(Grouping *grouping, Ranking ranking);

/* Gives tails to those of the first `row_count` ranked rows whose total reaches `min_period`. Call
 * it once. */
void grouping_collect_tails(Grouping *grouping, uint32_t row_count, uint64_t min_period);

/* `dimension` is one of the query's keys. */
const Value *grouping_value(const Grouping *grouping, const Row *row, DimensionId dimension);

static inline const Row *grouping_row(const Grouping *grouping, uint32_t rank)
{
    return g_ptr_array_index(grouping->ranked, rank);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Grouping, grouping_free)
