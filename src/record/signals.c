#include "record/signals.h"

#include "base/error.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static sigset_t stop_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGQUIT);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* nohup */
        sigaddset(&set, SIGHUP);
    return set;
}

/* It keeps the signals blocked, so they stay pending until it is asked. It ends with the channel.
 */
G_GNUC_NORETURN static void run_witness(int channel)
{
    /* `killall sonde` must not pass for a signal to the group. */
    prctl(PR_SET_NAME, "signal-witness");
    dup2(channel, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    for (int number; read(STDIN_FILENO, &number, sizeof number) == sizeof number;) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, number);
        bool pending = sigtimedwait(&set, NULL, &(struct timespec){0}) == number;
        send(STDIN_FILENO, &pending, sizeof pending, MSG_NOSIGNAL);
    }
    _exit(0);
}

static bool start_witness(Signals *signals)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pid_t pid = fork();
    if (pid == 0)
        run_witness(ends[1]);
    close(ends[1]);
    signals->witness_channel = ends[0];
    signals->witness = MAX(pid, 0);
    return pid > 0;
}

bool signals_open(Signals *signals, bool with_witness, int toggle, GError **error)
{
    /* A closed pipe or a file size limit must be an error that can be reported. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Were this ignored, the child's status would be thrown away. */
    signal(SIGCHLD, SIG_DFL);

    sigset_t set = stop_signals();
    sigaddset(&set, SIGCHLD);
    if (toggle)
        sigaddset(&set, toggle);
    sigprocmask(SIG_BLOCK, &set, NULL);
    *signals = (Signals){.fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK)};
    if (signals->fd >= 0 && (!with_witness || start_witness(signals)))
        return true;
    return error_set(error, "cannot watch for signals: %s; raise ulimit -n and -u",
                     g_strerror(errno));
}

void signals_close(Signals *signals)
{
    if (signals->fd >= 0)
        close(signals->fd);
    if (signals->witness) {
        close(signals->witness_channel);
        waitpid(signals->witness, NULL, 0);
    }
    *signals = (Signals){.fd = -1};
}

int signals_take(const Signals *signals, int timeout_ms)
{
    if (timeout_ms)
        poll(&(struct pollfd){.fd = signals->fd, .events = POLLIN}, 1, timeout_ms);
    struct signalfd_siginfo info;
    while (read(signals->fd, &info, sizeof info) == sizeof info) {
        if (info.ssi_signo != SIGCHLD)
            return (int)info.ssi_signo;
    }
    return 0;
}

bool signals_reached(const Signals *signals, int number, pid_t process)
{
    bool pending = false;
    return signals->witness && send(signals->witness_channel, &number, sizeof number, 0) > 0 &&
           read(signals->witness_channel, &pending, sizeof pending) > 0 && pending &&
           getpgid(process) == getpgrp();
}

void signals_set_fatal(bool fatal)
{
    sigset_t set = stop_signals();
    pthread_sigmask(fatal ? SIG_UNBLOCK : SIG_BLOCK, &set, NULL);
}
