/* The wrappers of I/O. An offset is a long in the plain forms, whatever this file's off_t is. */
#include "collector/io.h"
#include "collector/wrappers.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>

/* `ending` may use `call` and `result`. */
#define DEFINE_CALL(id, Result, operation, fd, ending, parameters, arguments)                      \
    static Result wrap_##id parameters                                                             \
    {                                                                                              \
        if (!collector_wants(TOPIC_IO))                                                            \
            return REAL(id) arguments;                                                             \
        IoMessage call = io_begin(operation, fd);                                                  \
        Result result = REAL(id) arguments;                                                        \
        ending;                                                                                    \
        return result;                                                                             \
    }

#define DEFINE_TRANSFER(id, operation, ...)                                                        \
    DEFINE_CALL(id, ssize_t, operation, fd, io_end(&call, result), __VA_ARGS__)
#define DEFINE_WAIT(id, operation, ...)                                                            \
    DEFINE_CALL(id, int, operation, fd, io_end(&call, -1), __VA_ARGS__)
#define DEFINE_OPEN(id, ...)                                                                       \
    DEFINE_CALL(id, int, IO_OPEN, -1, io_end_opening(&call, result, path), __VA_ARGS__)
#define DEFINE_STREAM_OPEN(id, ...)                                                                \
    DEFINE_CALL(id, FILE *, IO_OPEN, -1,                                                           \
                io_end_opening(&call, result ? result->_fileno : -1, path), __VA_ARGS__)

#define SPREAD(...) __VA_ARGS__
/* A mode follows the flags only if they may create a file. */
#define DEFINE_VARIADIC_OPEN(id, parameters, arguments)                                            \
    static int wrap_##id(SPREAD parameters, int flags, ...)                                        \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        mode_t mode = __OPEN_NEEDS_MODE(flags) ? va_arg(rest, mode_t) : 0;                         \
        va_end(rest);                                                                              \
        IoMessage call = io_begin(IO_OPEN, -1);                                                    \
        int result = REAL(id)(SPREAD arguments, flags, mode);                                      \
        io_end_opening(&call, result, path);                                                       \
        return result;                                                                             \
    }

#define DEFINE_PLAIN(id, operation, Count)                                                         \
    DEFINE_TRANSFER(id, operation, (int fd, void *data, Count count), (fd, data, count))
#define DEFINE_POSITIONED(id, operation, Count, Offset, Extra)                                     \
    DEFINE_TRANSFER(id, operation, (int fd, void *data, Count count, Offset offset, Extra extra),  \
                    (fd, data, count, offset, extra))
#define DEFINE_WITH(id, operation, Count, Extra)                                                   \
    DEFINE_TRANSFER(id, operation, (int fd, void *data, Count count, Extra extra),                 \
                    (fd, data, count, extra))

static int64_t bytes_of(const struct mmsghdr *messages, int count)
{
    int64_t bytes = count < 0 ? -1 : 0;
    for (int i = 0; i < count; i++)
        bytes += messages[i].msg_len;
    return bytes;
}

/* A file that is made next may get both the descriptor and the inode of this one. */
static int wrap_close(int fd)
{
    io_forget(fd);
    return REAL(close)(fd);
}

/* It may still write, and so is forgotten afterwards. */
static int wrap_fclose(FILE *stream)
{
    int fd = stream->_fileno;
    int result = REAL(fclose)(stream);
    io_forget(fd);
    return result;
}

static void wrap_sync(void)
{
    IoMessage call = io_begin(IO_SYNC, -1);
    REAL(sync)();
    io_end(&call, -1);
}

/* clang-format off */
#define DEFINE_OPENS(bits) \
    DEFINE_VARIADIC_OPEN(open##bits, (const char *path), (path)) \
    DEFINE_VARIADIC_OPEN(openat##bits, (int folder, const char *path), (folder, path)) \
    DEFINE_OPEN(__open##bits##_2, (const char *path, int flags), (path, flags)) \
    DEFINE_OPEN(__openat##bits##_2, (int folder, const char *path, int flags), \
                (folder, path, flags)) \
    DEFINE_OPEN(creat##bits, (const char *path, mode_t mode), (path, mode)) \
    DEFINE_STREAM_OPEN(fopen##bits, (const char *path, const char *mode), (path, mode)) \
    DEFINE_STREAM_OPEN(freopen##bits, (const char *path, const char *mode, FILE *stream), \
                       (path, mode, stream))
DEFINE_OPENS()
DEFINE_OPENS(64)

DEFINE_PLAIN(read, IO_READ, size_t)
DEFINE_PLAIN(readv, IO_READ, int)
DEFINE_PLAIN(write, IO_WRITE, size_t)
DEFINE_PLAIN(writev, IO_WRITE, int)
DEFINE_WITH(__read_chk, IO_READ, size_t, size_t)

#define DEFINE_OFFSET_FORMS(bits, second, Offset) \
    DEFINE_WITH(pread##bits, IO_READ, size_t, Offset) \
    DEFINE_WITH(preadv##bits, IO_READ, int, Offset) \
    DEFINE_WITH(pwrite##bits, IO_WRITE, size_t, Offset) \
    DEFINE_WITH(pwritev##bits, IO_WRITE, int, Offset) \
    DEFINE_POSITIONED(__pread##bits##_chk, IO_READ, size_t, Offset, size_t) \
    DEFINE_POSITIONED(preadv##second, IO_READ, int, Offset, int) \
    DEFINE_POSITIONED(pwritev##second, IO_WRITE, int, Offset, int) \
    DEFINE_TRANSFER(sendfile##bits, IO_COPY, (int fd, int from, void *offset, size_t size), \
                    (fd, from, offset, size))
DEFINE_OFFSET_FORMS(, 2, long)
DEFINE_OFFSET_FORMS(64, 64v2, int64_t)

#define DEFINE_COPY(id) \
    DEFINE_TRANSFER(id, IO_COPY, \
                    (int from, void *from_at, int fd, void *at, size_t size, unsigned flags), \
                    (from, from_at, fd, at, size, flags))
DEFINE_COPY(copy_file_range)
DEFINE_COPY(splice)

DEFINE_WITH(recv, IO_READ, size_t, int)
DEFINE_WITH(send, IO_WRITE, size_t, int)
DEFINE_PLAIN(recvmsg, IO_READ, int)
DEFINE_PLAIN(sendmsg, IO_WRITE, int)
DEFINE_POSITIONED(__recv_chk, IO_READ, size_t, size_t, int)
DEFINE_TRANSFER(recvfrom, IO_READ,
                (int fd, void *data, size_t size, int flags, void *peer, socklen_t *length),
                (fd, data, size, flags, peer, length))
DEFINE_TRANSFER(__recvfrom_chk, IO_READ,
                (int fd, void *data, size_t size, size_t room, int flags, void *peer, void *length),
                (fd, data, size, room, flags, peer, length))
DEFINE_TRANSFER(sendto, IO_WRITE,
                (int fd, void *data, size_t size, int flags, void *peer, socklen_t length),
                (fd, data, size, flags, peer, length))
DEFINE_CALL(recvmmsg, int, IO_READ, fd, io_end(&call, bytes_of(messages, result)),
            (int fd, struct mmsghdr *messages, unsigned count, int flags, void *timeout),
            (fd, messages, count, flags, timeout))
DEFINE_CALL(sendmmsg, int, IO_WRITE, fd, io_end(&call, bytes_of(messages, result)),
            (int fd, struct mmsghdr *messages, unsigned count, int flags),
            (fd, messages, count, flags))
DEFINE_CALL(connect, int, IO_CONNECT, fd, io_end_opening(&call, fd, NULL); io_forget(fd),
            (int fd, void *peer, socklen_t length), (fd, peer, length))
DEFINE_WAIT(accept, IO_ACCEPT, (int fd, void *peer, void *length), (fd, peer, length))
DEFINE_WAIT(accept4, IO_ACCEPT, (int fd, void *peer, void *length, int flags),
            (fd, peer, length, flags))

DEFINE_WAIT(fsync, IO_SYNC, (int fd), (fd))
DEFINE_WAIT(fdatasync, IO_SYNC, (int fd), (fd))
DEFINE_WAIT(syncfs, IO_SYNC, (int fd), (fd))
DEFINE_WAIT(sync_file_range, IO_SYNC, (int fd, int64_t offset, int64_t size, unsigned flags),
            (fd, offset, size, flags))

WRAPPERS_EXPORT(IO_WRAPPERS)
/* clang-format on */
