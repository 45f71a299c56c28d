/* I/O of known sizes, in the working folder. */
#include <arpa/inet.h>
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

#define NAMED __attribute__((noipa)) static
#define MOVES(call) assert((call) == 100 && errno == EDOM)

static char data[4096];
static struct iovec halves[] = {{data, 50}, {data, 50}};
/* Unknown to the compiler, so that a fortified build calls the checking forms. */
static volatile size_t size = 100;
static volatile int read_only = O_RDONLY;

NAMED void writes(int fd)
{
    MOVES(write(fd, data, size));
    MOVES(writev(fd, halves, 2));
    MOVES(pwrite(fd, data, size, 200));
    MOVES(pwritev(fd, halves, 2, 300));
    MOVES(pwritev2(fd, halves, 2, 400, 0));
    assert(lseek(fd, 0, SEEK_END) == 500);
}

NAMED void reads(int fd)
{
    MOVES(read(fd, data, size));
    MOVES(readv(fd, halves, 2));
    MOVES(pread(fd, data, size, 400));
    MOVES(preadv(fd, halves, 2, 400));
    MOVES(preadv2(fd, halves, 2, 400, 0));
}

NAMED void files(void)
{
    umask(0);
    int out = open("plain", O_WRONLY | O_CREAT, 0641);
    int in = openat(AT_FDCWD, "plain", read_only);
    struct stat status;
    assert(fstat(out, &status) == 0 && (status.st_mode & 0777) == 0641);
    writes(out);
    assert(fsync(out) == 0 && fdatasync(out) == 0);
    reads(in);
    MOVES(sendfile(creat("copy", 0600), in, NULL, size));
    syscall(SYS_dup3, creat("unseen", 0600), out, 0);
    MOVES(write(out, data, size));
    assert(open("missing", read_only) == -1 && errno == ENOENT);
    assert(open((char *)(size_t)size, read_only) == -1 && errno == EFAULT);
}

NAMED void streams(void)
{
    FILE *file = fopen("stream", "w");
    for (int i = 0; i < 10000; i++) {
        putc_unlocked('a', file);
        fprintf(file, "%04d", i);
        fwrite(data, 1, 5, file);
    }
    assert(freopen("stream", "r", file) && fread(data, 1, size, file) == size);
    while (getc(file) != EOF)
        getc_unlocked(file);
    fclose(file);
    fwprintf(fopen("wide", "w"), L"left for exit");
}

NAMED void sockets(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *any = (struct sockaddr *)&address;
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    assert(bind(listener, any, length) == 0 && listen(listener, 1) == 0);
    assert(getsockname(listener, any, &length) == 0 && connect(client, any, length) == 0);
    int server = accept(listener, NULL, NULL);
    struct mmsghdr message = {{.msg_iov = halves, .msg_iovlen = 2}};
    MOVES(send(server, data, size, 0));
    MOVES(sendto(server, data, size, 0, NULL, 0));
    MOVES(sendmsg(server, &message.msg_hdr, 0));
    assert(sendmmsg(server, &message, 1, 0) == 1);
    MOVES(recv(client, data, size, MSG_WAITALL));
    MOVES(recvfrom(client, data, size, MSG_WAITALL, NULL, NULL));
    MOVES(recvmsg(client, &message.msg_hdr, MSG_WAITALL));
    assert(recvmmsg(client, &message, 1, MSG_WAITALL, NULL) == 1);
    printf("%d\n", ntohs(address.sin_port));
}

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

NAMED void slow_pipe(void)
{
    int ends[2];
    assert(pipe(ends) == 0);
    if (fork() == 0) {
        usleep(1200000);
        _exit(write(ends[1], data, 7) != 7);
    }
    long long start = now();
    assert(read(ends[0], data, size) == 7);
    printf("%lld\n", now() - start);
    /* The recording ends with this process, so the child's write must be over by then. */
    assert(wait(NULL) > 0);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        slow_pipe();
        return 0;
    }
    errno = EDOM;
    sockets();
    files();
    streams();
    return 0;
}
