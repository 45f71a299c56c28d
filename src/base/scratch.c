#include "base/scratch.h"

#include "base/error.h"
#include "base/folder.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static G_NORETURN void await_and_remove(int lifeline, const char *path)
{
    /* A SIGKILL may be sent to the whole group. */
    setsid();
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    dup2(lifeline, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    char byte;
    if (read(STDIN_FILENO, &byte, 1) == 0)
        folder_remove(path);
    _exit(0);
}

Scratch *scratch_new(GError **error)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "sonde-XXXXXX", NULL);
    int ends[2];
    if (!g_mkdtemp(path) || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        error_format(error, 0, "cannot make a folder in %s: %s; name another place in TMPDIR",
                     g_get_tmp_dir(), g_strerror(errno));
        return NULL;
    }
    GPid janitor = fork();
    if (janitor == 0)
        await_and_remove(ends[0], path);
    close(ends[0]);
    Scratch *scratch = g_new(Scratch, 1);
    *scratch = (Scratch){g_steal_pointer(&path), ends[1], janitor};
    return scratch;
}

void scratch_free(Scratch *scratch)
{
    folder_remove(scratch->path);
    /* Closing would not do: a child that the caller has forked since holds a copy. */
    shutdown(scratch->lifeline, SHUT_WR);
    close(scratch->lifeline);
    if (scratch->janitor > 0)
        waitpid(scratch->janitor, NULL, 0);
    g_free(scratch->path);
    g_free(scratch);
}
