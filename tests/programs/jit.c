/* A JIT for x86-64 that does what its arguments say, in order. Its one function keeps no frame
 * pointer and calls back to spend time.
 *
 *     map | dump | memfd   where names go, and where code goes
 *     load:SLOT:NAME       generates the function; its call is at line 20 of NAME.src
 *     move:SLOT:TO         moves the one that was loaded last
 *     many:COUNT           describes that many others
 *     run:SLOT:MS          runs it
 *     mute                 writes no more of the dump
 *     fork                 goes on in a child */
#include "burn.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define BASE UINT64_C(0x200000000)

enum {
    SLOT = 64,
    AREA = 16 << 20,
};

/* push rbp; xor ebp, ebp; call rsi; pop rbp; ret */
static const uint8_t code[] = {0x55, 0x31, 0xed, 0xff, 0xd6, 0x5d, 0xc3};

/* clang-format off */
static const uint8_t eh_frame[] = {
    20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0,
    24, 0, 0, 0, 28, 0, 0, 0, 0xd8, 0xff, 0xff, 0xff, sizeof code, 0, 0, 0, 0,
    0x41, 0x0e, 16, 0x86, 2, 0x45, 0x0e, 8, 0xc6, 0, 0,
};
/* clang-format on */

typedef struct {
    FILE *map;
    FILE *dump;
    uint8_t *area;
    uint64_t index;
} Jit;

static void begin(FILE *dump, uint32_t kind, size_t size)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t header[] = {kind | (uint64_t)(16 + size) << 32,
                         (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec};
    fwrite(header, sizeof header, 1, dump);
}

static void describe(Jit *jit, uint64_t address, const char *name)
{
    if (jit->map)
        fprintf(jit->map, "%lx %zx %s\n", address, sizeof code, name);
    if (!jit->dump)
        return;
    char file[64];
    size_t file_size = (size_t)snprintf(file, sizeof file, "%s.src", name) + 1;
    begin(jit->dump, 2, 16 + 3 * (16 + file_size));
    fwrite((uint64_t[]){address, 3}, 16, 1, jit->dump);
    for (uint64_t i = 0; i < 3; i++) {
        fwrite((uint64_t[]){address + (i ? 2 * i + 1 : 0), 10 * (i + 1)}, 16, 1, jit->dump);
        fwrite(file, file_size, 1, jit->dump);
    }
    begin(jit->dump, 4, 24 + sizeof eh_frame);
    fwrite((uint64_t[]){sizeof eh_frame, 0, 0}, 24, 1, jit->dump);
    fwrite(eh_frame, sizeof eh_frame, 1, jit->dump);
    begin(jit->dump, 0, 40 + strlen(name) + 1 + sizeof code);
    fwrite((uint64_t[]){0, address, address, sizeof code, ++jit->index}, 40, 1, jit->dump);
    fwrite(name, strlen(name) + 1, 1, jit->dump);
    fwrite(code, sizeof code, 1, jit->dump);
}

static FILE *create(const char *prefix, const char *suffix)
{
    char path[64];
    snprintf(path, sizeof path, "%s%d%s", prefix, getpid(), suffix);
    FILE *file = fopen(path, "w+");
    if (!file)
        abort();
    return file;
}

static uint8_t *map_area(int fd)
{
    void *area = mmap((void *)BASE, AREA, PROT_READ | PROT_WRITE | PROT_EXEC, /* NOLINT */
                      MAP_FIXED | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED), fd, 0);
    if (area == MAP_FAILED || (fd >= 0 && ftruncate(fd, AREA) != 0))
        abort();
    return area;
}

NOINLINE static void callback(int milliseconds)
{
    burn(milliseconds);
}

NOINLINE static void enter(void *function, int milliseconds)
{
    ((void (*)(int, void (*)(int)))function)(milliseconds, callback);
    KEEP_FRAME();
}

static void obey_numbered(Jit *jit, const char *verb, uint64_t number, const char *rest)
{
    uint64_t second = strtoul(rest, NULL, 10);
    if (!strcmp(verb, "load")) {
        memcpy(jit->area + number * SLOT, code, sizeof code);
        describe(jit, BASE + number * SLOT, rest);
    } else if (!strcmp(verb, "move") && jit->dump) {
        uint64_t to = BASE + second * SLOT;
        memcpy(jit->area + second * SLOT, code, sizeof code);
        begin(jit->dump, 1, 48);
        fwrite((uint64_t[]){0, to, BASE + number * SLOT, to, sizeof code, jit->index}, 48, 1,
               jit->dump);
    } else if (!strcmp(verb, "many")) {
        for (uint64_t i = 0; i < number; i++) {
            char name[32];
            snprintf(name, sizeof name, "filler%lu", i);
            describe(jit, BASE + i * SLOT, name);
        }
    } else {
        fflush(NULL);
        memcpy(jit->area + number * SLOT, code, sizeof code);
        enter(jit->area + number * SLOT, (int)second);
    }
}

int main(int argc, char **argv)
{
    Jit jit = {.area = map_area(-1)};
    printf("%d\n", getpid());
    for (int i = 1; i < argc; i++) {
        char *rest = argv[i];
        const char *verb = strsep(&rest, ":");
        if (rest) {
            uint64_t number = strtoul(strsep(&rest, ":"), NULL, 10);
            obey_numbered(&jit, verb, number, rest ? rest : "");
        } else if (!strcmp(verb, "map") && !jit.map) {
            jit.map = create("/tmp/perf-", ".map");
        } else if (!strcmp(verb, "memfd")) {
            jit.area = map_area(memfd_create("code", 0));
        } else if (!strcmp(verb, "dump") && !jit.dump) {
            jit.dump = create("jit-", ".dump");
            fwrite((uint32_t[10]){0x4a695444, 1, 40, 62}, 40, 1, jit.dump);
            (void)mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(jit.dump), 0);
        } else if (!strcmp(verb, "mute")) {
            jit.dump = NULL;
        } else if (fflush(NULL) == 0 && fork() > 0) {
            wait(NULL);
            break;
        }
    }
    exit(0);
}
