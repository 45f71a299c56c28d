#include "record/relay.h"

#include "base/table.h"

struct Relays {
    GHashTable *jumped; /* A set of RelayFrame. */
};

static guint hash_frame(const void *data)
{
    const RelayFrame *frame = data;
    return (guint)hash_pair(frame->stack_pointer, frame->return_address + frame->probe);
}

static gboolean same_frame(const void *first, const void *second)
{
    return memcmp(first, second, sizeof(RelayFrame)) == 0;
}

Relays *relays_new(void)
{
    Relays *relays = g_new(Relays, 1);
    relays->jumped = g_hash_table_new_full(hash_frame, same_frame, g_free, NULL);
    return relays;
}

void relays_free(Relays *relays)
{
    g_hash_table_unref(relays->jumped);
    g_free(relays);
}

bool relays_pass(Relays *relays, Relay relay, const RelayFrame *frame)
{
    if (relay == RELAY_JUMP) {
        g_hash_table_add(relays->jumped, g_memdup2(frame, sizeof *frame));
        return false;
    }
    /* The function's own exit shows that a conditional jump was not taken. */
    return g_hash_table_remove(relays->jumped, frame) || relay == RELAY_NONE;
}

void relays_forget(Relays *relays)
{
    g_hash_table_remove_all(relays->jumped);
}
