/* One of several programs or libraries that differ only in NAME, so that their code lies at the
 * same places and a wrong file gives a wrong name. The arguments are steps, taken in order:
 *
 *   work          spend time in NAME
 *   name TEXT     rename the thread
 *   load FILE     load a library in place of the last one, and print its address
 *   call          spend time in the library's NAME
 *   shell TEXT    run a command
 *   exec FILE     become that program, with the remaining steps
 */
#include "burn.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>
#ifndef STATIC
#include <dlfcn.h>
#endif

#ifndef NAME
#define NAME in_one
#endif

static NOINLINE void NAME(void)
{
    burn(40);
}

void enter(void);

void enter(void)
{
    NAME();
    KEEP_FRAME();
}

static void (*load(const char *path))(void)
{
#ifdef STATIC
    abort();
#else
    static void *library;
    if (library)
        dlclose(library);
    library = dlopen(path, RTLD_NOW);
    void *entry = library ? dlsym(library, "enter") : NULL;
    printf("%p\n", entry);
    return (void (*)(void))entry;
#endif
}

int main(int argc, char **argv)
{
    void (*loaded)(void) = NULL;
    for (char **step = argv + 1; *step; step++) {
        int failed = 0;
        if (strcmp(*step, "work") == 0)
            enter();
        else if (strcmp(*step, "call") == 0 && loaded)
            loaded();
        else if (strcmp(*step, "name") == 0)
            failed = prctl(PR_SET_NAME, *++step);
        else if (strcmp(*step, "load") == 0)
            loaded = load(*++step);
        else if (strcmp(*step, "shell") == 0)
            failed = system(*++step); // NOLINT(cert-env33-c): the test gives the command.
        else
            failed = strcmp(*step, "exec") != 0 || execv(step[1], step + 1);
        if (failed)
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
