/* Functions that end in every way that compilers have. Each call prints "FUNCTION RESULT". */
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

static volatile int sink;

APART __attribute__((cold)) void complain(int n)
{
    sink = n;
}

APART int helper(int n)
{
    sink = n;
    return sink + 1000;
}

int (*volatile pointer)(int) = helper;

APART int branches(int n)
{
    if (n % 3 == 0)
        return -n;
    if (n % 3 == 1)
        return helper(n) * 2;
    return helper(n) + helper(n + 1);
}

APART int with_cold_part(int n)
{
    if (n == 5) {
        complain(n);
        return sink * 7;
    }
    return n + 1;
}

APART int by_table(int n)
{
    switch (n) {
    case 0:
        return sink + 11;
    case 1:
        return sink * 13;
    case 2:
        return sink ^ 17;
    case 3:
        return sink - 19;
    case 4:
        return sink | 23;
    case 5:
        return sink << 3;
    default:
        return -1;
    }
}

APART int sometimes_tail(int n)
{
    if (n % 2)
        return helper(n);
    return n * 3;
}

APART int through_pointer(int n)
{
    if (n % 2)
        return pointer(n);
    return n * 3;
}

APART int always_tail(int n)
{
    return helper(n + 1);
}

APART int computed_goto(int n)
{
    static void *const labels[] = {&&first, &&second, &&third};
    goto *labels[n % 3];
first:
    return sink + 1;
second:
    return sink * 5;
third:
    return sink - 9;
}

APART void never_returns(void)
{
    abort();
}

static inline __attribute__((always_inline)) int folded(int n)
{
    sink = n;
    return sink + 2;
}

#define CALL(function) printf(#function " %d\n", function(n))

int main(void)
{
    for (int n = 0; n < 8; n++) {
        CALL(branches);
        CALL(with_cold_part);
        CALL(by_table);
        CALL(sometimes_tail);
        CALL(through_pointer);
        CALL(always_tail);
        CALL(computed_goto);
        CALL(folded);
    }
    return 0;
}
