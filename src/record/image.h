/* One process between a fork or exec and its next exec or exit, as the collector shows it: its
 * stacks, and sums that wait to be written.
 *
 * A stack is tied to the objects that were mapped when it was first seen. A sample that is written
 * after another has taken the place of one of them comes between records that map it back. */
#pragma once

#include "base/arena.h"
#include "perfdata/synthetic.h"
#include "record/channel.h"
#include "record/instrument.h"

/* Counts from 1 within an image. Equal stacks have the same index. */
typedef enum {
    NO_STACK = 0
} StackIndex;

typedef struct ImageStacks ImageStacks;

/* What a sample or a sum is of. */
typedef struct {
    const Event *event; /* A synthetic one, or one that is laid out the same. */
    int32_t tid;
    StackIndex stack;
    uint64_t details;
} Charge;

typedef struct {
    int32_t pid;
    /* The time of the message or record in hand, which never goes back. */
    const uint64_t *now;
    /* Records that are appended to `outlet->out` take effect before the next message. */
    Outlet *outlet;
    void *topics[TOPIC_COUNT]; /* Each is its listener's, and is NULL at first. */
    ImageStacks *stacks;
    bool runs_on; /* It is the recording that has ended, and not the process. */
} Image;

/* Takes in a MESSAGE_STACK. */
void image_define_stack(Image *image, const Message *message);

/* NO_STACK if the key is 0, or its definition was dropped. */
StackIndex image_stack(const Image *image, StackKey key);

/* The object of its innermost frame, or NULL. */
const Object *image_leaf_object(const Image *image, StackIndex stack);

/* Writes a sample now. */
void image_write(Image *image, const Charge *charge, uint64_t amount);

/* Adds to a sum, which is written within about a second, and before its thread or image ends. */
void image_add(Image *image, const Charge *charge, uint64_t amount);

void image_write_sums(Image *image);

/* Forgets its stacks and sums. */
void image_clear(Image *image);
