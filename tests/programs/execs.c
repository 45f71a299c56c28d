/* execs STEP LAST [WORD]...: replaces itself at once by the next step, until the last. Each step
 * has a thread name of its own, the link "stepN" through which it is run, and the last waits for
 * the end of its input. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    int step = atoi(argv[1]);
    if (step == atoi(argv[2])) {
        puts("ready");
        fflush(stdout);
        return getchar() != EOF;
    }
    /* Lives of many lengths put the recorder's reading at every point of an exec. */
    usleep((unsigned)(step % 16 * 200));
    char number[16];
    char path[32];
    snprintf(number, sizeof number, "%d", step + 1);
    snprintf(path, sizeof path, "./step%d", step + 1);
    argv[1] = number;
    execv(path, argv);
    return 1;
}
