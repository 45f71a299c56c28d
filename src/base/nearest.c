#include "base/nearest.h"

#include <stdbool.h>

enum {
    LONGEST = 128, /* No more of a word is compared. */
    /* People leave out the end of a long name more often than they mistype it. */
    COST_OF_MISSING_END = 1,
    COST_OF_EDIT = 4,
};

static bool same(char a, char b)
{
    return g_ascii_tolower(a) == g_ascii_tolower(b);
}

/* An edit adds, drops or changes a letter, or swaps two neighbours. */
static unsigned edit_cost(const char *typed, const char *word)
{
    size_t typed_length = strnlen(typed, LONGEST);
    size_t word_length = strnlen(word, LONGEST);
    unsigned rows[3][LONGEST + 1] = {0};
    for (size_t i = 0; i <= typed_length; i++) {
        unsigned *row = rows[i % 3];
        const unsigned *above = rows[(i + 2) % 3];
        const unsigned *two_above = rows[(i + 1) % 3];
        row[0] = (unsigned)i * COST_OF_EDIT;
        for (size_t j = 1; j <= word_length; j++) {
            row[j] = row[j - 1] + (i == typed_length ? COST_OF_MISSING_END : COST_OF_EDIT);
            if (i == 0)
                continue;
            row[j] = MIN(row[j], above[j] + COST_OF_EDIT);
            row[j] =
                MIN(row[j], above[j - 1] + (same(typed[i - 1], word[j - 1]) ? 0 : COST_OF_EDIT));
            if (i > 1 && j > 1 && same(typed[i - 1], word[j - 2]) &&
                same(typed[i - 2], word[j - 1]))
                row[j] = MIN(row[j], two_above[j - 2] + COST_OF_EDIT);
        }
    }
    return rows[typed_length % 3][word_length];
}

void nearest_offer(Nearest *nearest, const char *word, const char *answer)
{
    unsigned cost = edit_cost(nearest->wanted, word);
    if (nearest->best && cost >= nearest->cost)
        return;
    g_free(nearest->best);
    nearest->best = g_strdup(answer);
    nearest->cost = cost;
}

void nearest_clear(Nearest *nearest)
{
    g_clear_pointer(&nearest->best, g_free);
}
