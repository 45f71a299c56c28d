/* The loader complains of a library that it cannot read, as in a chroot or as another user. So a
 * program that starts there gets an LD_PRELOAD without the collector. All of this is safe in a
 * child of vfork. */
#include "collector/wrappers.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <stdarg.h>
#include <string.h>

static const char prefix[] = "LD_PRELOAD=";

typedef char *const Words[];

static size_t count_words(Words words)
{
    size_t count = 0;
    while (words[count])
        count++;
    return count;
}

/* The place of LD_PRELOAD in an environment, and of the collector in that. */
typedef struct {
    size_t index;
    size_t start;
    size_t end;
} Mention;

static bool find_unreadable(Words variables, Mention *mention)
{
    struct dl_find_object self;
    if (!variables || _dl_find_object(&collector, &self) != 0)
        return false;
    const char *path = self.dlfo_link_map->l_name;
    const char *name = strrchr(path, '/');
    for (size_t i = 0; name && variables[i]; i++) {
        const char *entry = variables[i];
        const char *at = strncmp(entry, prefix, strlen(prefix)) == 0 ? strstr(entry, name) : NULL;
        if (!at)
            continue;
        *mention = (Mention){i, (size_t)(at - entry), (size_t)(at - entry) + strlen(name)};
        while (mention->start > strlen(prefix) && !strchr(": ", entry[mention->start - 1]))
            mention->start--;
        mention->end += entry[mention->end] != '\0';
        int saved_errno = errno;
        bool is_unreadable = syscall(SYS_faccessat, AT_FDCWD, path, R_OK) != 0;
        errno = saved_errno;
        return is_unreadable;
    }
    return false;
}

static void leave_out(Words variables, Mention mention, char **fewer, char *entry)
{
    const char *former = variables[mention.index];
    memcpy(mempcpy(entry, former, mention.start), former + mention.end,
           strlen(former + mention.end) + 1);
    for (size_t i = 0; variables[i]; i++) {
        if (i != mention.index)
            *fewer++ = variables[i];
        else if (entry[strlen(prefix)])
            *fewer++ = entry;
    }
    *fewer = NULL;
}

/* Returns what `call` does with `fewer` for an environment, unless `variables` can stay. */
#define RETURN_IF_UNREADABLE(variables, call)                                                      \
    do {                                                                                           \
        Mention mention;                                                                           \
        if (find_unreadable(variables, &mention)) {                                                \
            char **fewer = __builtin_alloca((count_words(variables) + 1) * sizeof *fewer);         \
            char *entry = __builtin_alloca(strlen((variables)[mention.index]) + 1);                \
            leave_out(variables, mention, fewer, entry);                                           \
            return call;                                                                           \
        }                                                                                          \
    } while (false)

static int wrap_execve(const char *path, Words words, Words variables)
{
    RETURN_IF_UNREADABLE(variables, REAL(execve)(path, words, fewer));
    return REAL(execve)(path, words, variables);
}

static int wrap_execvpe(const char *file, Words words, Words variables)
{
    RETURN_IF_UNREADABLE(variables, REAL(execvpe)(file, words, fewer));
    return REAL(execvpe)(file, words, variables);
}

static int wrap_fexecve(int fd, Words words, Words variables)
{
    RETURN_IF_UNREADABLE(variables, REAL(fexecve)(fd, words, fewer));
    return REAL(fexecve)(fd, words, variables);
}

static int wrap_execv(const char *path, Words words)
{
    RETURN_IF_UNREADABLE(environ, REAL(execve)(path, words, fewer));
    return REAL(execv)(path, words);
}

static int wrap_execvp(const char *file, Words words)
{
    RETURN_IF_UNREADABLE(environ, REAL(execvpe)(file, words, fewer));
    return REAL(execvp)(file, words);
}

#define DEFINE_LISTED(id, call)                                                                    \
    static int wrap_##id(const char *file, char *first, ...)                                       \
    {                                                                                              \
        va_list rest;                                                                              \
        size_t count = 0;                                                                          \
        va_start(rest, first);                                                                     \
        for (const char *word = first; word; word = va_arg(rest, char *))                          \
            count++;                                                                               \
        va_end(rest);                                                                              \
        char **words = __builtin_alloca((count + 1) * sizeof *words);                              \
        words[0] = first;                                                                          \
        va_start(rest, first);                                                                     \
        for (size_t i = 1; i <= count; i++)                                                        \
            words[i] = va_arg(rest, char *);                                                       \
        int result = call;                                                                         \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }
DEFINE_LISTED(execl, wrap_execv(file, words))
DEFINE_LISTED(execlp, wrap_execvp(file, words))
DEFINE_LISTED(execle, wrap_execve(file, words, va_arg(rest, char **)))

#define DEFINE_SPAWN(id, ...)                                                                      \
    static int wrap_##id(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,  \
                         const posix_spawnattr_t *attributes, Words words, Words variables)        \
    {                                                                                              \
        RETURN_IF_UNREADABLE(variables, REAL(id)(pid, file, actions, attributes, words, fewer));   \
        return REAL(id)(pid, file, actions, attributes, words, variables);                         \
    }
SPAWN_WRAPPERS(DEFINE_SPAWN, DEFINE_SPAWN)

WRAPPERS_EXPORT(EXEC_WRAPPERS)
