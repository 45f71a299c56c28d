#include "record/ongoing.h"

enum {
    /* More is known of a wait at its end, so only a long one is worth splitting. */
    BRIEF_NS = 10 * 1000 * 1000,
};

void ongoing_begin(Ongoing *wait, const Charge *charge, uint64_t start)
{
    if (wait->current.charged)
        wait->interrupted = wait->current;
    wait->charge = *charge;
    wait->current = (WaitProgress){start};
}

void ongoing_settle(Ongoing *wait, Image *image, uint64_t threshold)
{
    uint64_t length = time_between(wait->current.start, *image->now);
    if (!wait->current.start || length < MAX(threshold, BRIEF_NS))
        return;
    image_add(image, &wait->charge, length - wait->current.charged);
    wait->current.charged = length;
}

uint64_t ongoing_end(Ongoing *wait, uint64_t start, uint64_t end)
{
    uint64_t charged = start == wait->current.start       ? wait->current.charged
                       : start == wait->interrupted.start ? wait->interrupted.charged
                                                          : 0;
    wait->current = (WaitProgress){0};
    return time_between(start + charged, end);
}
