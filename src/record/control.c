#include "record/control.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* Of commands, so that an endless stream of them cannot hold up the caller. */
    BYTES_AT_ONCE = 4096,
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
    *control = (Control){.fd = -1, .ack_fd = -1, .is_open = true};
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
    if (!control->is_open)
        return;
    close_end(&control->fd);
    close_end(&control->ack_fd);
}

static size_t read_available(Control *control, char bytes[BYTES_AT_ONCE])
{
    if (control->fd < 0 || poll(&(struct pollfd){.fd = control->fd, .events = POLLIN}, 1, 0) <= 0)
        return 0;
    ssize_t size = read(control->fd, bytes, BYTES_AT_ONCE);
    if (size == 0 || (size < 0 && errno != EAGAIN))
        close_end(&control->fd);
    return (size_t)MAX(size, 0);
}

/* perf sends the zero byte too, and its clients wait for all five. */
static void acknowledge(const Control *control)
{
    if (control->ack_fd >= 0 &&
        poll(&(struct pollfd){.fd = control->ack_fd, .events = POLLOUT}, 1, 0) > 0)
        write(control->ack_fd, "ack\n", sizeof "ack\n");
}

/* Returns what is wrong with it, or NULL. */
static char *carry_out(const char *verb, const char *event, ControlSwitch *set_enabled, void *data)
{
    bool enables = g_str_equal(verb, "enable");
    if (enables || g_str_equal(verb, "disable"))
        return set_enabled(data, enables, event)
                   ? NULL
                   : g_strdup_printf("no event '%s'; name it as -e does, or name none", event);
    return g_str_equal(verb, "ping") || g_str_equal(verb, "stop")
               ? NULL
               : g_strdup_printf("no command '%s'; send enable, disable, stop or ping", verb);
}

bool control_obey(Control *control, ControlSwitch *set_enabled, void *data,
                  Diagnostics *diagnostics)
{
    char bytes[BYTES_AT_ONCE + 1];
    char *end = bytes + read_available(control, bytes);
    *end = '\0';
    /* Clients write a command at once, and end it with a newline, a zero byte or nothing. */
    for (char *line = bytes, *line_end; line < end; line = line_end + 1) {
        line_end = strchrnul(line, '\n');
        *line_end = '\0';
        g_auto(GStrv) words = g_strsplit(g_strstrip(line), " ", 2);
        if (!words[0])
            continue;
        g_autofree char *fault = carry_out(words[0], words[1], set_enabled, data);
        if (fault && !control->has_complained)
            diagnostics_add(diagnostics, "--control knows %s", fault);
        control->has_complained |= fault != NULL;
        acknowledge(control);
        if (g_str_equal(words[0], "stop"))
            return false;
    }
    return true;
}
