/* A 32-bit program that needs no 32-bit libc. Its entry point has no CFI. Given an argument, it
 * exits at once. */

__asm__(".globl _start\n"
        ".type _start, @function\n"
        "_start: call run\n"
        "mov $1, %eax\n"
        "xor %ebx, %ebx\n"
        "int $0x80\n"
        ".size _start, . - _start");

static __attribute__((noinline)) void leaf(void *fixed, void *variable)
{
    unsigned state = 1;
    for (int i = 0; i < 200000000; i++) {
        state = state * 1664525 + 1;
        __asm__ volatile("" : "+r"(state) : "r"(fixed), "r"(variable));
    }
}

static __attribute__((noinline)) void realigned(unsigned size)
{
    _Alignas(64) char aligned[64];
    leaf(aligned, __builtin_alloca(size));
}

void run(unsigned argument_count)
{
    if (argument_count < 2)
        realigned(100 * argument_count);
    __asm__ volatile("");
}
