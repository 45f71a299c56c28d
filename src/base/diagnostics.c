#include "base/diagnostics.h"

#include <stdbool.h>

struct Diagnostics {
    GMutex lock;
    GHashTable *seen; /* Owns the text. */
    GQueue unread;
    GQueue lasting;
    guint most;
};

Diagnostics *diagnostics_new(void)
{
    Diagnostics *diagnostics = g_new0(Diagnostics, 1);
    diagnostics->most = G_MAXUINT;
    g_mutex_init(&diagnostics->lock);
    diagnostics->seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return diagnostics;
}

void diagnostics_free(Diagnostics *diagnostics)
{
    g_queue_clear(&diagnostics->unread);
    g_queue_clear(&diagnostics->lasting);
    g_hash_table_unref(diagnostics->seen);
    g_mutex_clear(&diagnostics->lock);
    g_free(diagnostics);
}

G_GNUC_PRINTF(3, 0)
static void add(Diagnostics *diagnostics, bool lasts, const char *format, va_list arguments)
{
    if (!diagnostics)
        return;
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_mutex_lock(&diagnostics->lock);
    if (g_hash_table_size(diagnostics->seen) < diagnostics->most &&
        !g_hash_table_contains(diagnostics->seen, text)) {
        g_queue_push_tail(&diagnostics->unread, text);
        if (lasts)
            g_queue_push_tail(&diagnostics->lasting, text);
        g_hash_table_add(diagnostics->seen, g_steal_pointer(&text));
    }
    g_mutex_unlock(&diagnostics->lock);
}

void diagnostics_add(Diagnostics *diagnostics, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(diagnostics, false, format, arguments);
    va_end(arguments);
}

void diagnostics_add_lasting(Diagnostics *diagnostics, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(diagnostics, true, format, arguments);
    va_end(arguments);
}

void diagnostics_limit(Diagnostics *diagnostics, guint most)
{
    diagnostics->most = most;
}

static const char *take(Diagnostics *diagnostics, GQueue *queue)
{
    g_mutex_lock(&diagnostics->lock);
    const char *text = g_queue_pop_head(queue);
    g_mutex_unlock(&diagnostics->lock);
    return text;
}

const char *diagnostics_next(Diagnostics *diagnostics)
{
    return take(diagnostics, &diagnostics->unread);
}

const char *diagnostics_next_lasting(Diagnostics *diagnostics)
{
    return take(diagnostics, &diagnostics->lasting);
}
