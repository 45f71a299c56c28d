#include "query/amount.h"

#include <inttypes.h>

static AmountText with_commas(uint64_t count)
{
    char digits[AMOUNT_TEXT_SIZE];
    int length = g_snprintf(digits, sizeof digits, "%" PRIu64, count);
    AmountText result = {0};
    char *next = result.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return result;
}

AmountText amount_text(uint64_t amount, Unit unit)
{
    static const char *const suffixes[][6] = {
        [UNIT_NANOSECONDS] = {"ns", "us", "ms", "s"},
        [UNIT_BYTES] = {"B", "kB", "MB", "GB", "TB"},
    };
    if (unit == UNIT_COUNT || amount == 0)
        return with_commas(amount);
    double scaled = (double)amount;
    size_t step = 0;
    for (; scaled >= 999.5 && suffixes[unit][step + 1]; step++)
        scaled /= 1000;
    int decimals = step == 0 ? 0 : (scaled < 99.95) + (scaled < 9.995);
    AmountText result;
    g_snprintf(result.text, sizeof result.text, "%.*f %s", decimals, scaled, suffixes[unit][step]);
    return result;
}
