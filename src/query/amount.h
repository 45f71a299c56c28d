/* Amounts for people to read. */
#pragma once

#include "query/metric.h"

/* perf's thresholds, from which a share is coloured. */
#define HOT_PERCENT 5.0
#define WARM_PERCENT 0.5

enum {
    AMOUNT_TEXT_SIZE = 32,
};

typedef struct {
    char text[AMOUNT_TEXT_SIZE];
} AmountText;

/* As in "1,234", "12.3 ms" or "4.50 MB". */
AmountText amount_text(uint64_t amount, Unit unit);
