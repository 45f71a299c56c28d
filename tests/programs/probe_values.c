/* Functions to probe for values of every kind. The tests know what main passes them. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* An instruction at which the operands must exist, and after which memory may have changed. */
#define USE(...) __asm__ volatile("nop" : : __VA_ARGS__ : "memory")
/* Keeps the compiler from describing a variable by how it was computed. */
#define HIDE(variable) __asm__ volatile("" : "+r"(variable))
#define PROBED __attribute__((noinline, used))

enum colour {
    RED = -2,
    GREEN,
    BLUE = 200
};

struct point {
    int x;
    short y;
};

struct wide {
    long words[3];
};

struct mixed {
    double weight;
    long count;
};

struct opaque;

struct request {
    int id;
    enum colour colour;
    bool is_urgent;
    char letter;
    unsigned low : 3;
    int negative : 5;
    enum colour tint : 9;
    uint64_t large : 40;
    float ratio;
    double share;
    char label[8];
    const char *name;
    union {
        struct {
            uint16_t first;
            int16_t second;
        };
        uint32_t both;
    };
    int grid[2][3];
    struct point corners[2];
    struct point *points;
    struct request *next;
    struct opaque *opaque;
};

extern struct opaque *make_opaque(void);
extern int declared_global;
long total = -5000000000;
static volatile unsigned char file_static = 200;
_Thread_local int per_thread = 1;

PROBED int handle(struct request *req, unsigned len, const char *name, int8_t small)
{
    static volatile int calls = 40;
    USE("r"(req), "r"(len), "r"(name), "r"(small));
    calls++;
    return -(int)len;
}

/* The result's address takes a register, and so do both halves of some structs. */
PROBED struct wide spread(double scale, struct point point, struct wide wide, struct mixed mixed,
                          long a, long b, long c, long d, int e)
{
    USE("r"(point.x), "r"(point.y), "r"(wide.words[2]), "r"(mixed.count), "r"(a), "r"(b), "r"(c),
        "r"(d), "r"(e));
    return (struct wide){{(long)(scale * mixed.weight), wide.words[0], wide.words[1]}};
}

static inline __attribute__((always_inline)) void inner(int depth, int fixed)
{
    USE("r"(depth), "g"(fixed)); /* inner */
}

PROBED int locals(int seed)
{
    int shadow = seed + 100;
    HIDE(shadow);
    volatile int on_stack[3] = {seed, seed * 2, seed * 3};
    const int constant = -77;
    USE("r"(shadow));
    for (int i = 0; i < seed; i++) {
        int shadow = i * 7;
        HIDE(shadow);
        USE("r"(shadow), "r"(i), "r"(on_stack), "g"(constant)); /* loop */
    }
    inner(seed, 9);
    return on_stack[1];
}

PROBED void fleeting(int seed)
{
    int early = seed * 3;
    HIDE(early);
    USE("r"(early)); /* early */
    early = getchar();
    getchar();
    USE("i"(0)); /* late */
}

PROBED enum colour pick(int number)
{
    USE("r"(number));
    return number ? RED : BLUE;
}

PROBED double halve(double amount)
{
    return amount / 2;
}

int main(int count, char **words)
{
    struct point points[] = {{1, 2}, {3, 4}, {5, -6}};
    struct request last = {.id = 8};
    struct request request = {
        .id = 7,
        .colour = RED,
        .is_urgent = true,
        .letter = 'q',
        .low = 5,
        .negative = -3,
        .tint = BLUE,
        .large = 1ULL << 39,
        .ratio = 1.5F,
        .share = -0.25,
        .label = "tag",
        .name = "member",
        .first = 65535,
        .second = -2,
        .grid = {{1, 2, 3}, {4, 5, 6}},
        .corners = {{10, 11}, {12, 13}},
        .points = points + 1,
        .next = &last,
        .opaque = make_opaque(),
    };
    char name[] = "x";
    /* A probe cannot read a page that the program has yet to touch. */
    USE("r"(*(const volatile char *)request.name), "r"(file_static), "r"(declared_global),
        "r"(per_thread));
    handle(&request, 42, name, -128);
    spread(2, points[2], (struct wide){{21, 22, 23}}, (struct mixed){0.5, 31}, 41, 42, 43, 44, -45);
    locals(count + 2);
    fleeting(count);
    pick(count);
    pick(count - 1);
    return halve(count) > 1;
}
