/* SDT markers with values of every form, one of them behind a semaphore. */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT: the header's name. */
#include <sys/sdt.h>

#define SEMAPHORE __attribute__((section(".probes"))) volatile unsigned short

SEMAPHORE shop_sale_semaphore, shop_audit_semaphore, shop_twice_semaphore;

struct item {
    long price;
    short stock;
};

int totals[4] = {10, -20, 30, 40};

__attribute__((noinline)) void sell(int n, const struct item *item, const char *name)
{
    STAP_PROBE6(shop, sale, n, item->stock, name, -7, totals[1], (unsigned char)(n + 250));
}

/* It ends with the number of times that the semaphore was seen raised. */
int main(void)
{
    int audits = 0;
    for (int n = -1; n < 2; n++) {
        struct item item = {5, (short)(n * 100)};
        sell(n, &item, n ? "tea" : "rice");
        if (shop_audit_semaphore) {
            STAP_PROBE(shop, audit);
            audits++;
        }
    }
    STAP_PROBE1(shop, twice, 1);
    STAP_PROBE1(shop, twice, 2);
    return audits;
}
