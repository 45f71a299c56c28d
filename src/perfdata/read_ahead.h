/* A thread that reads a regular file a few blocks ahead of its user. In a file of stack copies, the
 * kernel takes as long to hand over the bytes as it takes to unwind them.
 *
 * Mapping the file would spare that copy, but a file that was cut meanwhile, or a failing disk,
 * would then kill the process rather than give an error. */
#pragma once

#include "perfdata/block.h"

typedef struct ReadAhead ReadAhead;

typedef struct {
    GBytes *block;
    uint8_t *bytes; /* The block has the margin to spare before them. */
    size_t size;    /* 0 at the end, and on failure. */
    int failure;    /* An errno, or 0. */
} Portion;

/* Reads on from the descriptor's position, `size` bytes at most. NULL if no thread can be had. */
ReadAhead *read_ahead_new(int fd, uint64_t size, size_t margin, BlockPool *pool);
void read_ahead_free(ReadAhead *ahead);

/* The caller owns its block. */
Portion read_ahead_next(ReadAhead *ahead);
