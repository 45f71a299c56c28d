#include "views/courier.h"

#include <errno.h>
#include <unistd.h>

enum {
    /* With more than one to spare, neither thread sleeps each time that the other is late. */
    SPARE_BUFFERS = 3,
};

struct Courier {
    int fd;
    GThread *thread;
    GAsyncQueue *full; /* Of GString. The courier itself marks the end. */
    GAsyncQueue *empty;
    int failure; /* Atomic. */
};

int write_and_empty(int fd, GString *text)
{
    int failure = 0;
    for (size_t done = 0; done < text->len && !failure;) {
        ssize_t written = write(fd, text->str + done, text->len - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            failure = errno;
    }
    g_string_truncate(text, 0);
    return failure;
}

static void *deliver(void *data)
{
    Courier *courier = data;
    for (void *text; (text = g_async_queue_pop(courier->full)) != courier;) {
        if (!g_atomic_int_get(&courier->failure))
            g_atomic_int_set(&courier->failure, write_and_empty(courier->fd, text));
        g_async_queue_push(courier->empty, g_string_truncate(text, 0));
    }
    return NULL;
}

static void free_text(void *text)
{
    g_string_free(text, TRUE);
}

static void courier_free(Courier *courier)
{
    g_async_queue_unref(courier->full);
    g_async_queue_unref(courier->empty);
    g_free(courier);
}

Courier *courier_new(int fd)
{
    Courier *courier = g_new(Courier, 1);
    *courier = (Courier){
        .fd = fd,
        .full = g_async_queue_new(),
        .empty = g_async_queue_new_full(free_text),
    };
    for (int i = 0; i < SPARE_BUFFERS; i++)
        g_async_queue_push(courier->empty, g_string_new(NULL));
    courier->thread = g_thread_try_new("sonde-output", deliver, courier, NULL);
    if (!courier->thread)
        g_clear_pointer(&courier, courier_free);
    return courier;
}

int courier_finish(Courier *courier)
{
    g_async_queue_push(courier->full, courier);
    g_thread_join(courier->thread);
    int failure = courier->failure;
    courier_free(courier);
    return failure;
}

int courier_send(Courier *courier, GString **text)
{
    g_async_queue_push(courier->full, *text);
    *text = g_async_queue_pop(courier->empty);
    return g_atomic_int_get(&courier->failure);
}
