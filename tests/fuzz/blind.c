/* usage: fuzz-blind RUNS SEED...
 *
 * Runs a target on each seed and on RUNS damaged copies of it, which are the same every time. It
 * needs no coverage, and so no build of its own. Prints how many of the copies were understood. */
#include "targets.h"

#include <glib.h>
#include <stdio.h>

enum {
    MOST_CHANGES = 4,
    LONGEST_RUN = 16,
};

static guint below(GRand *dice, guint end)
{
    return (guint)g_rand_int_range(dice, 0, (gint32)end);
}

static void damage(GByteArray *input, GRand *dice)
{
    static const uint8_t edges[] = {0, 1, 0x7f, 0x80, 0xff};
    guint at = below(dice, input->len);
    guint from = below(dice, input->len);
    guint length = 1 + below(dice, MIN(LONGEST_RUN, input->len - MAX(at, from)));
    switch (below(dice, 8)) {
    case 0:
        g_byte_array_set_size(input, at);
        break;
    case 1:
        g_byte_array_remove_range(input, at, length);
        break;
    case 2:
        memmove(input->data + at, input->data + from, length);
        break;
    case 3:
    case 4:
        memset(input->data + at, edges[below(dice, sizeof edges)], length);
        break;
    default:
        input->data[at] ^= 1 << below(dice, 8);
    }
}

static bool run_damaged(FuzzTarget *target, const char *seed, size_t size, GRand *dice)
{
    g_autoptr(GByteArray) input = g_byte_array_new();
    g_byte_array_append(input, (const uint8_t *)seed, (guint)size);
    for (guint changes = 1 + below(dice, MOST_CHANGES); changes > 0 && input->len > 0; changes--)
        damage(input, dice);
    /* An array has room to spare, which would hide a read past its end. */
    g_autofree uint8_t *exact = g_memdup2(input->data, MAX(input->len, 1));
    return target(exact, input->len);
}

int main(int count, char **arguments)
{
    FuzzTarget *target = fuzz_begin();
    uint64_t understood = 0;
    for (int i = 2; i < count; i++) {
        g_autofree char *seed = NULL;
        size_t size;
        if (!g_file_get_contents(arguments[i], &seed, &size, NULL) ||
            !target((const uint8_t *)seed, size)) {
            fprintf(stderr, "the seed %s was not understood\n", arguments[i]);
            return 1;
        }
        g_autoptr(GRand) dice = g_rand_new_with_seed(1);
        for (uint64_t runs = g_ascii_strtoull(arguments[1], NULL, 10); runs > 0; runs--)
            understood += run_damaged(target, seed, size, dice);
    }
    printf("%" G_GUINT64_FORMAT "\n", understood);
    return 0;
}
