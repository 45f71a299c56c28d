/* usage: starts
 * As the user nobody, it starts a shell in every way, and each prints its LD_PRELOAD. */
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define SCRIPT "echo \"[$LD_PRELOAD]\""
#define WORDS "sh", "-c", SCRIPT, NULL
#define IN_CHILD(call) (fork() ? (void)wait(NULL) : _exit(call))

int main(void)
{
    char *words[] = {WORDS};
    pid_t child;
    if (setuid(65534) != 0)
        return 1;
    IN_CHILD(execl("/bin/sh", WORDS));
    IN_CHILD(execlp("sh", WORDS));
    IN_CHILD(execle("/bin/sh", WORDS, environ));
    IN_CHILD(execv("/bin/sh", words));
    IN_CHILD(execvp("sh", words));
    IN_CHILD(execve("/bin/sh", words, environ));
    IN_CHILD(execvpe("sh", words, environ));
    IN_CHILD(fexecve(open("/bin/sh", O_RDONLY), words, environ));
    posix_spawn(&child, "/bin/sh", NULL, NULL, words, environ);
    wait(NULL);
    posix_spawnp(&child, "sh", NULL, NULL, words, environ);
    wait(NULL);
    return 0;
}
