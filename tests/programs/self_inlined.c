/* Two functions that gcc describes as inlined into themselves. Only one calls itself. */

static volatile unsigned sink;

static unsigned rejoined(unsigned value)
{
    if (__builtin_expect(value > 100, 1))
        return value;
    for (int i = 0; i < 5000; i++) {
        value = (value ^ value >> 7) * 2654435761U + sink;
        value = (value ^ value >> 9) * 2246822519U + sink;
        value = (value ^ value >> 5) * 3266489917U + sink;
    }
    return value;
}

static inline unsigned recursive(unsigned depth)
{
    if (depth > 0)
        sink = recursive(depth - 1);
    return sink;
}

static unsigned (*volatile const functions[])(unsigned) = {rejoined, recursive};

int main(int count, char **arguments)
{
    return (int)functions[count & 1](sink);
}
