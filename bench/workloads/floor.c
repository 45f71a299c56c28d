/* usage: floor RECORDING
 * The least that any reader does: walks the records of a perf.data file and hashes each call chain.
 * The file is trusted to be this machine's, uncompressed, and of one event. */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    uint64_t magic;
    uint64_t size;
    uint64_t attr_size;
    struct {
        uint64_t offset;
        uint64_t size;
    } attrs, data;
} FileHeader;

#define WORDS_BEFORE_CHAIN                                                                         \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |                \
     PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |                 \
     PERF_SAMPLE_PERIOD)

/* The chain's first word is its length. */
static uint64_t hash_chain(const uint64_t *chain)
{
    uint64_t hash = 0;
    for (uint64_t i = 1; i <= chain[0]; i++)
        hash = (hash ^ chain[i]) * 0x9e3779b97f4a7c15;
    return hash;
}

int main(int argc, char **argv)
{
    int fd = open(argv[1], O_RDONLY);
    const char *file = mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE, fd, 0);
    if (file == MAP_FAILED)
        err(1, "cannot read %s", argv[1]);
    const FileHeader *header = (const FileHeader *)file;
    const struct perf_event_attr *attr = (const void *)(file + header->attrs.offset);
    int skipped = __builtin_popcountll(attr->sample_type & WORDS_BEFORE_CHAIN);

    uint64_t samples = 0;
    uint64_t sum = 0;
    for (uint64_t at = 0; at < header->data.size;) {
        const struct perf_event_header *record = (const void *)(file + header->data.offset + at);
        if (record->type == PERF_RECORD_SAMPLE) {
            sum += hash_chain((const uint64_t *)(record + 1) + skipped);
            samples++;
        }
        at += record->size;
    }
    printf("%" PRIu64 " samples, hash %" PRIx64 "\n", samples, sum);
    return 0;
}
