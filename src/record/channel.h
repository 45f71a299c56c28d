/* The recorder's end of core/channel.h. A thread of its own empties the rings whenever one fills,
 * and the scribe's thread takes the messages in time order. */
#pragma once

#include "base/error.h"
#include "core/message.h"

/* It lasts until the next is taken. The program could have written anything here. */
typedef struct {
    uint16_t kind;
    uint32_t size; /* Of the body, with its padding. */
    int32_t pid;
    int32_t tid;
    uint64_t time;
    const void *body; /* Aligned to 8 bytes. */
} Message;

/* The body as a `Type`, or NULL if it is too short for one. */
#define message_body(message, Type)                                                                \
    ((message)->size >= sizeof(Type) ? (const Type *)(message)->body : NULL)

typedef struct CollectorChannel CollectorChannel;

/* Names the channel in sonde's environment, for the command to inherit. */
CollectorChannel *channel_new(const ChannelSettings *settings, GError **error);
void channel_free(CollectorChannel *channel);

/* Starts its thread. */
void channel_listen(CollectorChannel *channel);
void channel_pause(CollectorChannel *channel, bool paused);

/* Empties the rings, and returns a time up to which messages can be taken. After the last time,
 * programs that run on send nothing. */
uint64_t channel_gather(CollectorChannel *channel, bool is_last);

/* The earliest message that is no later than `limit`. False if there is none. */
bool channel_take(CollectorChannel *channel, uint64_t limit, Message *message);

/* Readable while a thread waits for an answer, which takes a few rounds. */
int channel_urgency_fd(const CollectorChannel *channel);

/* Lets the threads of this process go on that wait for an answer. False if they had given up. */
bool channel_answer(CollectorChannel *channel, int32_t pid);

/* Whether some of the run went unreported, because it was paused at the time. */
bool channel_has_skipped(const CollectorChannel *channel);
uint64_t channel_dropped(const CollectorChannel *channel, Topic topic);
/* Whether some were dropped because a signal handler left the collector by longjmp. */
bool channel_was_jumped_out_of(const CollectorChannel *channel);
/* How many processes were left out because they are in another pid namespace. */
uint32_t channel_foreigners(const CollectorChannel *channel);
