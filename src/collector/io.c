/* Timing a call, and naming its file. Descriptors are closed and replaced in many ways that no
 * wrapper sees, so each call asks the kernel which file it is about. */
#include "collector/io.h"

#include "collector/shortcut.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum {
    NAMED_SLOTS = 4096,
};

/* By descriptor, the file whose name the recorder has. */
static _Atomic FileKey named[NAMED_SLOTS];
static bool follows_stdio;

static uint16_t load(void)
{
    follows_stdio = io_follow_stdio();
    return 0;
}

static void start_process(Thread *thread, bool by_fork)
{
    if (!follows_stdio)
        collector_send(thread, MESSAGE_IO_NO_STDIO, NULL, 0);
}

const TopicHooks io_hooks = {.load = load, .start_process = start_process};

void io_forget(int fd)
{
    if (fd >= 0 && collector_wants(TOPIC_IO))
        atomic_store_explicit(&named[fd % NAMED_SLOTS], 0, memory_order_relaxed);
}

/* snprintf is not for signal handlers. */
static ssize_t read_path(int fd, char *path, size_t size)
{
    static const char folder[] = "/proc/thread-self/fd/";
    char link[sizeof folder + 10] = "";
    char *start = link + sizeof link - 1;
    do
        *--start = (char)('0' + fd % 10);
    while (fd /= 10);
    start -= sizeof folder - 1;
    memcpy(start, folder, sizeof folder - 1);
    return readlink(start, path, size);
}

/* Not inlined, so that only a file's first use needs room for its name on the stack. */
static __attribute__((noinline)) bool send_name(Thread *thread, FileKey key, int fd, bool is_socket)
{
    FileMessage file;
    file.key = key;
    socklen_t size = sizeof(struct sockaddr_storage);
    if (is_socket && getpeername(fd, (struct sockaddr *)file.name, &size) == 0 &&
        size > sizeof(sa_family_t))
        return collector_send(thread, MESSAGE_IO_PEER, &file, sizeof key + size);
    ssize_t length = read_path(fd, file.name, sizeof file.name);
    return length > 0 &&
           collector_send(thread, MESSAGE_IO_PATH, &file, sizeof key + (size_t)length);
}

/* Unlike fstat, this never waits for a file server. */
static FileKey identify(Thread *thread, int fd)
{
    struct statx status;
    if (fd < 0 ||
        statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status) != 0)
        return 0;
    uint64_t device = (uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor;
    uint64_t place = (uint64_t)thread->incarnation << 32 | (uint32_t)fd;
    FileKey key = hash_frame(hash_frame(hash_frame(0, place), device), status.stx_ino) | 1;
    if (named[fd % NAMED_SLOTS] == key)
        return key;
    if (!send_name(thread, key, fd, S_ISSOCK(status.stx_mode)))
        return 0;
    named[fd % NAMED_SLOTS] = key;
    return key;
}

/* Only some errors prove that the kernel could read the path. */
static __attribute__((noinline)) FileKey identify_unopened(Thread *thread, const char *path)
{
    int cause = thread->saved_errno;
    if (!path || (cause != ENOENT && cause != ENOTDIR && cause != EACCES && cause != EEXIST &&
                  cause != EISDIR && cause != EINTR))
        return 0;
    FileMessage file;
    file.key = (uint64_t)thread->tid * 2; /* Those of open files are odd. */
    size_t length = strnlen(path, sizeof file.name);
    memcpy(file.name, path, length);
    return collector_send(thread, MESSAGE_IO_PATH, &file, sizeof file.key + length) ? file.key : 0;
}

IoMessage io_begin(IoOperation operation, int fd)
{
    IoMessage call = {.bytes = -1, .fd = fd, .operation = operation};
    Thread *thread = collector_enter(TOPIC_IO);
    if (!thread)
        return call;
    if (!collector_is_paused()) {
        call.stack = collector_stack(thread);
        call.file = identify(thread, fd);
        call.start = collector_now();
        collector_send(thread, MESSAGE_IO_BEGIN, &call, sizeof call);
    }
    collector_leave(thread);
    return call;
}

void io_end(IoMessage *call, int64_t bytes)
{
    Thread *thread = call->start ? collector_enter(TOPIC_IO) : NULL;
    if (!thread)
        return;
    call->end = collector_now();
    call->bytes = bytes;
    collector_send(thread, MESSAGE_IO_END, call, sizeof *call);
    collector_leave(thread);
}

void io_end_opening(IoMessage *call, int fd, const char *path)
{
    io_forget(fd);
    Thread *thread = call->start ? collector_enter(TOPIC_IO) : NULL;
    if (!thread)
        return;
    call->end = collector_now();
    call->fd = fd;
    call->file = fd >= 0 ? identify(thread, fd) : identify_unopened(thread, path);
    collector_send(thread, MESSAGE_IO_END, call, sizeof *call);
    collector_leave(thread);
}
