#include "record/io.h"

#include "core/io_message.h"
#include "perfdata/extension.h"
#include "record/ongoing.h"

#include <netdb.h>
#include <sys/un.h>

typedef struct {
    Listener listener;
    const Event *wait;
    const Event *bytes;
    const Event *calls;
    WrittenDetails written;
    bool misses_stdio;
} Io;

TABLE_DEFINE(FileNames, file_names, FileKey, char *, hash_u64, TABLE_SAME)
TABLE_DEFINE(CallTable, call_table, int32_t, Ongoing, hash_u64, TABLE_SAME)

/* What it keeps for an image. */
typedef struct {
    FileNames names;
    CallTable calls; /* By thread. */
} Files;

static void start(Listener *self, Header *live)
{
    Io *io = (Io *)self;
    io->wait = synthetic_add_event(live, SYNTHETIC_IO_WAIT);
    io->bytes = synthetic_add_event(live, SYNTHETIC_IO_BYTES);
    io->calls = synthetic_add_event(live, SYNTHETIC_IO_CALLS);
}

static Files *files_of(Image *image)
{
    if (!image->topics[TOPIC_IO])
        image->topics[TOPIC_IO] = g_new0(Files, 1);
    return image->topics[TOPIC_IO];
}

static char *describe_peer(const void *bytes, size_t size)
{
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_storage room;
    } peer = {.room = {0}};
    memcpy(&peer, bytes, MIN(size, sizeof peer - 1));
    const char *path = peer.local.sun_path;
    if (peer.any.sa_family == AF_UNIX)
        return g_strconcat("socket:", *path ? "" : "@", *path ? path : path + 1, NULL);
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];
    if (getnameinfo(&peer.any, sizeof peer, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return g_strdup("socket");
    return g_strdup_printf(peer.any.sa_family == AF_INET6 ? "socket:[%s]:%s" : "socket:%s:%s", host,
                           port);
}

static void define_file(Files *files, const Message *message)
{
    const FileKey *key = message_body(message, FileKey);
    if (!key)
        return;
    const char *bytes = (const char *)(key + 1);
    size_t size = message->size - sizeof *key;
    char **name = &file_names_insert(&files->names, *key, NULL)->value;
    g_free(*name);
    *name = message->kind == MESSAGE_IO_PEER ? describe_peer(bytes, size) : g_strndup(bytes, size);
}

static Charge charge_for(Io *io, Image *image, int32_t tid, const IoMessage *call)
{
    static const char *const operations[IO_OPERATION_COUNT] = {
        [IO_OPEN] = "open", [IO_READ] = "read",     [IO_WRITE] = "write",     [IO_COPY] = "copy",
        [IO_SYNC] = "sync", [IO_ACCEPT] = "accept", [IO_CONNECT] = "connect",
    };
    char **name = file_names_find(&files_of(image)->names, call->file);
    uint64_t bytes = (uint64_t)call->bytes;
    char fd[16];
    char size[24];
    g_snprintf(fd, sizeof fd, "%d", call->fd);
    g_snprintf(size, sizeof size, "%" G_GUINT64_FORMAT,
               call->bytes > 1 ? UINT64_C(1) << (64 - __builtin_clzll(bytes - 1)) : bytes);
    Details details = {{
        [DETAIL_OPERATION] = operations[call->operation],
        [DETAIL_PATH] = name ? *name : NULL,
        [DETAIL_DESCRIPTOR] = call->fd >= 0 ? fd : NULL,
        [DETAIL_SIZE] = call->bytes >= 0 ? size : NULL,
    }};
    return (Charge){io->wait, tid, image_stack(image, call->stack),
                    synthetic_encode_details(image->outlet->out, &io->written, &details)};
}

static void receive_call(Io *io, Image *image, const Message *message)
{
    const IoMessage *call = message_body(message, IoMessage);
    if (!call || call->operation >= IO_OPERATION_COUNT)
        return;
    Charge charge = charge_for(io, image, message->tid, call);
    Ongoing *ongoing = &call_table_insert(&files_of(image)->calls, message->tid, NULL)->value;
    if (message->kind == MESSAGE_IO_BEGIN) {
        ongoing_begin(ongoing, &charge, call->start);
        return;
    }
    image_add(image, &charge, ongoing_end(ongoing, call->start, call->end));
    charge.event = io->calls;
    image_add(image, &charge, 1);
    charge.event = io->bytes;
    if (call->bytes > 0)
        image_add(image, &charge, (uint64_t)call->bytes);
}

static void receive(Listener *self, Image *image, const Message *message)
{
    Io *io = (Io *)self;
    if (message->kind == MESSAGE_IO_BEGIN || message->kind == MESSAGE_IO_END)
        receive_call(io, image, message);
    else if (message->kind == MESSAGE_IO_PATH || message->kind == MESSAGE_IO_PEER)
        define_file(files_of(image), message);
    else if (message->kind == MESSAGE_IO_NO_STDIO)
        io->misses_stdio = true;
}

static void flush(Listener *self, Image *image)
{
    TABLE_FOREACH(slot, &files_of(image)->calls)
        ongoing_settle(&slot->value, image, 0);
}

static void end_thread(Listener *self, Image *image, int32_t tid)
{
    call_table_remove(&files_of(image)->calls, tid);
}

static void end(Listener *self, Image *image, int32_t tid)
{
    g_autofree Files *files = g_steal_pointer(&image->topics[TOPIC_IO]);
    if (!files)
        return;
    TABLE_FOREACH(slot, &files->names)
        g_free(slot->value);
    file_names_clear(&files->names);
    call_table_clear(&files->calls);
}

static void finish(Listener *self, GByteArray *out)
{
    if (((const Io *)self)->misses_stdio)
        extension_encode_notice(out, "--io leaves out the reads and writes of stdio, which it "
                                     "cannot follow in this libc; --off-cpu shows their waits");
}

static void free_io(Listener *self)
{
    written_details_clear(&((Io *)self)->written);
    g_free(self);
}

Listener *io_listener_new(void)
{
    Io *io = g_new0(Io, 1);
    io->listener = (Listener){
        .topic = TOPIC_IO,
        .flag = "--io",
        .loss = "so calls are missing, and a wait whose end was dropped is too long",
        .start = start,
        .receive = receive,
        .flush = flush,
        .end_thread = end_thread,
        .end = end,
        .finish = finish,
        .free = free_io,
    };
    return &io->listener;
}
