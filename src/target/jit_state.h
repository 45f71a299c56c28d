/* What jit.c, which follows who runs which image, shares with jit_image.c. */
#pragma once

#include "target/jit.h"

typedef struct {
    uint64_t born;
    JitImage *image;
} Program;

typedef struct {
    uint64_t first;
    uint64_t second;
} Pair;

#define HASH_PAIR(pair) hash_pair((pair).first, (pair).second)
#define SAME_PAIR(a, b) ((a).first == (b).first && (a).second == (b).second)

TABLE_DEFINE(Programs, programs, int32_t, Program, hash_u64, TABLE_SAME)
TABLE_DEFINE(Images, images, Pair, JitImage *, HASH_PAIR, SAME_PAIR)
TABLE_DEFINE(Rules, rules, Pair, const UnwindRule *, HASH_PAIR, SAME_PAIR)
TABLE_DEFINE(RawFiles, raw_files, Pair, bool, HASH_PAIR, SAME_PAIR)

struct Jit {
    const Header *header;
    ObjectStore *store;
    ObjectStoreOptions options;
    const char *recording; /* NULL if it cannot be read twice. */
    bool read_ahead;
    bool unfinished; /* The recorder did not get to store the names. */
    Programs programs;
    uint32_t programs_kept; /* By the last pruning. */
    Images images;
    RawFiles raw_files;
    Rules rules;
    Arena rule_arena;
    Arena arena;
    SourceLevel level;
};

JitImage *jit_image_new(Jit *jit, int32_t pid, uint64_t first_time);
void jit_image_free(JitImage *image);

/* Only the first path counts. */
void jit_image_set_dump(JitImage *image, const char *path);
