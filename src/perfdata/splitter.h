/* Cuts a stream of bytes into records, plain or compressed.
 *
 * Bytes arrive in blocks. A record lies whole within one block, which stays alive as long as anyone
 * holds a reference to it, so records can wait their turn without being copied. */
#pragma once

#include "perfdata/record.h"

/* Unpacked records that are still held may take this much memory, and this many times the bytes
 * that have been read besides. Past that, splitting fails with EFBIG. */
enum {
    SPLIT_HELD_MIB = 512,
    SPLIT_HELD_RATIO = 256,
};

typedef struct {
    const uint8_t *bytes;
    GBytes *block; /* Borrowed until the next record is taken. */
} RawRecord;

typedef enum {
    SPLIT_RECORD,
    SPLIT_END,
    SPLIT_CUT,     /* The bytes ended within a record, or before their stated size. */
    SPLIT_DAMAGED, /* What follows cannot be told apart into records. */
    SPLIT_FAILED,  /* Reading failed, and errno says why. */
} SplitResult;

typedef struct Splitter Splitter;

/* Reads on from the descriptor's position: `size` bytes, or to the end if that is UINT64_MAX. */
Splitter *splitter_new(int fd, uint64_t size, bool swap);
void splitter_free(Splitter *splitter);

/* Lets a thread do the reading. Only for a regular file, where no read waits for ever. */
void splitter_allow_reading_ahead(Splitter *splitter);

/* A compressed record is given, and then the records inside it. Anything but SPLIT_RECORD is final.
 */
SplitResult splitter_next(Splitter *splitter, RawRecord *record);

/* Takes the `size` bytes that follow the last record without being counted in its size. They are
 * appended to `kept`, unless that is NULL. */
void splitter_take_tail(Splitter *splitter, uint64_t size, GByteArray *kept);

/* The bytes taken from the descriptor so far. */
uint64_t splitter_position(const Splitter *splitter);
