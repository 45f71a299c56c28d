#include "base/diagnostics.h"

struct Diagnostics {
    GMutex lock;
    GHashTable *seen; /* Owns the text. */
    GQueue unread;
};

Diagnostics *diagnostics_new(void)
{
    Diagnostics *diagnostics = g_new0(Diagnostics, 1);
    g_mutex_init(&diagnostics->lock);
    diagnostics->seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return diagnostics;
}

void diagnostics_free(Diagnostics *diagnostics)
{
    g_queue_clear(&diagnostics->unread);
    g_hash_table_unref(diagnostics->seen);
    g_mutex_clear(&diagnostics->lock);
    g_free(diagnostics);
}

void diagnostics_add(Diagnostics *diagnostics, const char *format, ...)
{
    if (!diagnostics)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_mutex_lock(&diagnostics->lock);
    if (!g_hash_table_contains(diagnostics->seen, text)) {
        g_queue_push_tail(&diagnostics->unread, text);
        g_hash_table_add(diagnostics->seen, g_steal_pointer(&text));
    }
    g_mutex_unlock(&diagnostics->lock);
}

const char *diagnostics_next(Diagnostics *diagnostics)
{
    g_mutex_lock(&diagnostics->lock);
    const char *text = g_queue_pop_head(&diagnostics->unread);
    g_mutex_unlock(&diagnostics->lock);
    return text;
}
