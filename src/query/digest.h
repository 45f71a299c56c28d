/* The first look at a metric: the functions and the call path that matter most.
 *
 * The C runtime's start-up functions are on every stack and tell nothing, so they are left out of
 * `by_total` and of the path. */
#pragma once

#include "query/selection.h"

typedef struct {
    const Function *function;
    Cost self;
    Cost total;
} DigestFunction;

typedef struct {
    const Function *function;
    uint32_t repeats; /* More than 1 where it calls itself. */
    Cost cost;        /* Of the samples whose stacks follow the path this far. */
} DigestStep;

typedef struct {
    const char *name;
    Cost cost;
} DigestCommand;

typedef struct {
    Cost total; /* What shares are of. */
    Cost kept;  /* By the lens, of the whole. */
    Cost whole;
    GArray *commands; /* Of DigestCommand: all of them, dearest first. */
    GArray *by_self;  /* Of DigestFunction; real functions only. */
    /* Of DigestFunction. Where they do not all fit, those go first that only hand their cost from
     * one caller to one callee. */
    GArray *by_total;
    GArray *path; /* Of DigestStep, from the root, by the dearest callee each time. */
} Digest;

/* Each list of functions has at most `rows` of them. */
Digest *digest_new(const Catalog *catalog, const Metric *metric, const Lens *lens, uint32_t rows);
void digest_free(Digest *digest);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Digest, digest_free)
