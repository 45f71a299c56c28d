#include "record/rounds.h"

enum {
    MOST_SPARES = 4,
    LARGEST_SPARE = 4 * 1024 * 1024,
};

struct Rounds {
    GAsyncQueue *spares; /* Of GByteArray. The last to come is the first to go, being warm. */
};

typedef struct {
    Rounds *rounds;
    GByteArray *records;
} Loan;

Rounds *rounds_new(void)
{
    Rounds *rounds = g_new(Rounds, 1);
    rounds->spares = g_async_queue_new_full((GDestroyNotify)g_byte_array_unref);
    return rounds;
}

void rounds_free(Rounds *rounds)
{
    g_async_queue_unref(rounds->spares);
    g_free(rounds);
}

GByteArray *rounds_begin(Rounds *rounds)
{
    GByteArray *spare = g_async_queue_try_pop(rounds->spares);
    return spare ? g_byte_array_set_size(spare, 0) : g_byte_array_new();
}

static void take_back(void *data)
{
    g_autofree Loan *loan = data;
    GAsyncQueue *spares = loan->rounds->spares;
    if (loan->records->len <= LARGEST_SPARE && g_async_queue_length(spares) < MOST_SPARES)
        g_async_queue_push_front(spares, loan->records);
    else
        g_byte_array_unref(loan->records);
}

GBytes *rounds_seal(Rounds *rounds, GByteArray *records)
{
    Loan loan = {rounds, records};
    return g_bytes_new_with_free_func(records->data, records->len, take_back,
                                      g_memdup2(&loan, sizeof loan));
}
