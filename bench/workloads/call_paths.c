/* usage: call_paths MILLISECONDS
 * Spends that much CPU time at the ends of many different paths through 256 functions. Paths are
 * about 25 frames long and share their beginnings, as a server's requests do. */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

enum {
    FUNCTIONS = 256,
    PATHS = 30000,
    SHORTEST = 18,
    LENGTHS = 9,
};

typedef uint64_t Step(uint64_t path, int depth);
static Step *const steps[FUNCTIONS];

static inline __attribute__((always_inline)) uint64_t scramble(uint64_t value)
{
    value = (value ^ (value >> 31)) * 0x9e3779b97f4a7c15;
    return value ^ (value >> 29);
}

/* Each function has two callees, and the next bit of `path` picks one. A macro, since an inline
 * function would add a frame of its own to every level. */
#define DEFINE(n)                                                                                  \
    static uint64_t step_##n(uint64_t path, int depth)                                             \
    {                                                                                              \
        if (depth > 0)                                                                             \
            return 1 +                                                                             \
                   steps[scramble(2 * 0x##n + (path & 1) + 1) % FUNCTIONS](path >> 1, depth - 1);  \
        for (int i = 0; i < 5000; i++)                                                             \
            path = scramble(path + 0x##n);                                                         \
        return path;                                                                               \
    }

/* clang-format off */
#define SIXTEEN(X, high)                                                                           \
    X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) X(high##6) X(high##7)        \
    X(high##8) X(high##9) X(high##a) X(high##b) X(high##c) X(high##d) X(high##e) X(high##f)
#define EACH(X)                                                                                    \
    SIXTEEN(X, 0) SIXTEEN(X, 1) SIXTEEN(X, 2) SIXTEEN(X, 3) SIXTEEN(X, 4) SIXTEEN(X, 5)            \
    SIXTEEN(X, 6) SIXTEEN(X, 7) SIXTEEN(X, 8) SIXTEEN(X, 9) SIXTEEN(X, a) SIXTEEN(X, b)            \
    SIXTEEN(X, c) SIXTEEN(X, d) SIXTEEN(X, e) SIXTEEN(X, f)
#define LIST(n) step_##n,

EACH(DEFINE)
static Step *const steps[FUNCTIONS] = {EACH(LIST)};
/* clang-format on */

int main(int argc, char **argv)
{
    clock_t end = strtol(argv[1], NULL, 10) * (CLOCKS_PER_SEC / 1000);
    uint64_t state = 1;
    while (clock() < end) {
        for (int i = 0; i < 100; i++) {
            /* The smaller of two draws, so that some paths are hotter than others. */
            uint64_t first = state % PATHS;
            uint64_t second = (state >> 32) % PATHS;
            uint64_t path = scramble(1 + (first < second ? first : second));
            state = scramble(state + steps[0](path, SHORTEST + (int)((path >> 40) % LENGTHS)));
        }
    }
    return 0;
}
