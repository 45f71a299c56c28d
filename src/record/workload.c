#include "record/workload.h"

#include "base/error.h"
#include "core/nanoseconds.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static void leave_terminal(int stand_in)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (isatty(fd))
            dup2(fd == STDIN_FILENO ? open("/dev/null", O_RDONLY | O_CLOEXEC) : stand_in, fd);
    }
}

/* Waits for one byte, then execs. A failure goes back as its errno; success closes the channel. */
G_GNUC_NORETURN static void run_child(int channel, char **argv, bool stdout_is_taken,
                                      int terminal_stand_in)
{
    char go;
    if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) == 1) {
        if (stdout_is_taken)
            dup2(STDERR_FILENO, STDOUT_FILENO);
        if (terminal_stand_in)
            leave_terminal(terminal_stand_in);
        execvp(argv[0], argv);
        int cause = errno;
        send(channel, &cause, sizeof cause, MSG_NOSIGNAL);
    }
    _exit(EXIT_NOT_FOUND);
}

bool workload_prepare(Workload *workload, char **argv, bool stdout_is_taken, int terminal_stand_in,
                      GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "cannot start %s: %s", argv[0], g_strerror(errno));
    pid_t pid = fork();
    int cause = errno;
    if (pid == 0) {
        close(ends[0]);
        run_child(ends[1], argv, stdout_is_taken, terminal_stand_in);
    }
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return error_set(error, "cannot start %s: %s", argv[0], g_strerror(cause));
    }
    *workload = (Workload){.name = argv[0], .pid = pid, .channel = ends[0]};
    return true;
}

static bool fail_to_run(const char *name, int cause, GError **error)
{
    bool exists = g_file_test(name, G_FILE_TEST_IS_REGULAR);
    if (cause != ENOENT)
        return error_set_code(
            error, -EXIT_CANNOT_RUN, "cannot run %s: %s%s", name, g_strerror(cause),
            cause == EACCES && exists ? "; make it executable with chmod +x" : "");
    if (exists && strchr(name, '/'))
        return error_set_code(error, -EXIT_NOT_FOUND,
                              "cannot run %s: its interpreter was not found; check its first line",
                              name);
    if (exists)
        return error_set_code(error, -EXIT_NOT_FOUND, "%s: command not found; did you mean ./%s?",
                              name, name);
    return error_set_code(error, -EXIT_NOT_FOUND,
                          "%s: command not found; check its spelling, or give its full path", name);
}

bool workload_release(Workload *workload, GError **error)
{
    send(workload->channel, "", 1, MSG_NOSIGNAL);
    int cause;
    bool failed = TEMP_FAILURE_RETRY(read(workload->channel, &cause, sizeof cause)) == sizeof cause;
    if (failed)
        return fail_to_run(workload->name, cause, error);
    close(workload->channel);
    workload->channel = -1;
    return true;
}

static uint64_t nanoseconds(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_usec * 1000;
}

bool workload_has_exited(Workload *workload)
{
    struct rusage usage;
    if (workload->pid && !workload->exited &&
        wait4(workload->pid, &workload->status, WNOHANG, &usage) == workload->pid) {
        workload->exited = true;
        workload->time = (CpuTime){nanoseconds(usage.ru_utime), nanoseconds(usage.ru_stime)};
    }
    return workload->exited;
}

void workload_clear(Workload *workload)
{
    if (workload->pid && workload->channel >= 0) {
        close(workload->channel);
        waitpid(workload->pid, NULL, 0);
    }
    *workload = (Workload){0};
}
