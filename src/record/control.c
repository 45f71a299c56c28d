#include "record/control.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LONGEST_COMMAND = 4096,
};

/* For reading and writing both, so that it neither waits for the other side nor ends with it. */
static int open_fifo(const char *path, GError **error)
{
    int fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode))
        return fd;
    error_format(error, 0, "cannot use %s for --control: %s; make it with mkfifo", path,
                 fd < 0 ? g_strerror(errno) : "it is not a FIFO");
    if (fd >= 0)
        close(fd);
    return -1;
}

static int copy_descriptor(const char *number, GError **error)
{
    uint64_t given;
    int fd = g_ascii_string_to_unsigned(number, 10, 0, INT_MAX, &given, NULL)
                 ? fcntl((int)given, F_DUPFD_CLOEXEC, 0)
                 : -1;
    if (fd < 0)
        error_format(error, 0, "cannot use '%s' for --control: it is not an open descriptor",
                     number);
    return fd;
}

bool control_open(Control *control, const char *address, GError **error)
{
    *control = (Control){.fd = -1, .ack_fd = -1, .pending = g_string_new(NULL)};
    if (!address)
        return true;
    bool is_fifo = g_str_has_prefix(address, "fifo:");
    g_auto(GStrv) ends = is_fifo || g_str_has_prefix(address, "fd:")
                             ? g_strsplit(strchr(address, ':') + 1, ",", 2)
                             : NULL;
    if (!ends || !ends[0])
        return error_set(error, "--control takes fifo:COMMANDS[,ACKS] or fd:N[,M], not '%s'",
                         address);
    int (*open_end)(const char *, GError **) = is_fifo ? open_fifo : copy_descriptor;
    control->fd = open_end(ends[0], error);
    if (control->fd < 0 || !ends[1] || !*ends[1])
        return control->fd >= 0;
    control->ack_fd = open_end(ends[1], error);
    return control->ack_fd >= 0;
}

static void close_end(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

void control_clear(Control *control)
{
    if (!control->pending)
        return;
    close_end(&control->fd);
    close_end(&control->ack_fd);
    g_string_free(g_steal_pointer(&control->pending), TRUE);
}

static void read_available(Control *control)
{
    if (control->fd < 0 || poll(&(struct pollfd){.fd = control->fd, .events = POLLIN}, 1, 0) <= 0)
        return;
    char bytes[LONGEST_COMMAND];
    ssize_t size = read(control->fd, bytes, sizeof bytes);
    if (size > 0)
        g_string_append_len(control->pending, bytes, size);
    else if (size == 0 || errno != EAGAIN)
        close_end(&control->fd);
}

ControlVerb control_take(Control *control, char **event)
{
    static const char *const verbs[] = {
        [CONTROL_ENABLE] = "enable",
        [CONTROL_DISABLE] = "disable",
        [CONTROL_STOP] = "stop",
    };
    GString *pending = control->pending;
    if (pending->len == 0)
        read_available(control);
    gssize blanks = 0;
    while ((gsize)blanks < pending->len &&
           (!pending->str[blanks] || g_ascii_isspace(pending->str[blanks])))
        blanks++;
    g_string_erase(pending, 0, blanks);
    if (pending->len == 0)
        return CONTROL_NOTHING;
    /* Clients write a command at once, and end it with a newline, a zero byte or nothing. */
    size_t length = strcspn(pending->str, "\n");
    g_autofree char *line = g_strndup(pending->str, length);
    g_string_erase(pending, 0, (gssize)MIN(length + 1, pending->len));
    g_auto(GStrv) words = g_strsplit(g_strstrip(line), " ", 2);
    *event = g_strdup(words[1]);
    for (ControlVerb verb = CONTROL_ENABLE; verb <= CONTROL_STOP; verb++) {
        if (g_str_equal(words[0], verbs[verb]))
            return verb;
    }
    return CONTROL_OTHER;
}

/* perf sends the zero byte too, and its clients wait for all five. */
void control_acknowledge(const Control *control)
{
    if (control->ack_fd >= 0 &&
        poll(&(struct pollfd){.fd = control->ack_fd, .events = POLLOUT}, 1, 0) > 0)
        write(control->ack_fd, "ack\n", sizeof "ack\n");
}
