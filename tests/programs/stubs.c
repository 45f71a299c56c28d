/* A library that needs no C library, so that it builds for any CPU. Each `via_NAME` is a jump to
 * the stub of NAME. */
void first(void);
void second(void);
void address_taken(void);

static void chosen(void)
{
}

static __attribute__((used)) void (*choose(void))(void)
{
    return chosen;
}

__attribute__((ifunc("choose"))) void indirect(void);

#define VIA(name)                                                                                  \
    void via_##name(void);                                                                         \
    void via_##name(void)                                                                          \
    {                                                                                              \
        name();                                                                                    \
    }

VIA(first)
VIA(second)
VIA(address_taken)
VIA(indirect)

void (*take_address(void))(void);
void (*take_address(void))(void)
{
    return address_taken;
}
