/* The instrument that preloads the collector, and hands the messages of each topic to its listener.
 */
#pragma once

#include "record/image.h"

typedef struct Listener Listener;

/* The functions after `start` run on the scribe's thread, in time order with the kernel's records.
 * Any but `receive` and `free` may be NULL. */
struct Listener {
    Topic topic;
    const char *flag;          /* What asked for it, for messages. */
    uint64_t parameter;        /* The collector gets this in its settings. */
    const char *loss;          /* What dropped messages do to the results: "so ...". */
    CollectorChannel *channel; /* Set before `start`. */

    /* The command is still held. It adds its events to `live`. */
    void (*start)(Listener *self, Header *live);

    /* Each message of its topic; and each MESSAGE_START and MESSAGE_GONE, of which the latter only
     * if the process's exit has not been recorded. It may append the records of maps and tasks that
     * no kernel event reports. Those of an exec, and of the last thread's exit, end the image. */
    void (*receive)(Listener *self, Image *image, const Message *message);
    /* The image's sums are about to be written. */
    void (*flush)(Listener *self, Image *image);
    /* A thread has exited, but not the last. Its sums have just been written. */
    void (*end_thread)(Listener *self, Image *image, int32_t tid);
    /* The image is over, and must be rid of the listener's state. `tid` was its last thread. */
    void (*end)(Listener *self, Image *image, int32_t tid);
    /* After the last image: it may append notices. */
    void (*finish)(Listener *self, GByteArray *out);

    void (*free)(Listener *self);
};

/* Gives the listener to the collection among `instruments`, which is added if there is none. */
void collection_add(GPtrArray *instruments, Listener *listener);
