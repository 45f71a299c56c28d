/* The numbers of the perf.data format that the kernel's header does not give. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

/* "PERFILE2" and "PERFFILE", read as words in the writer's byte order. */
#define PERFDATA_MAGIC UINT64_C(0x32454c4946524550)
#define PERFDATA_OLD_MAGIC UINT64_C(0x454c494646524550)

enum {
    PERFDATA_PIPE_HEADER_SIZE = 16,
    PERFDATA_FILE_HEADER_SIZE = 104,
    PERFDATA_FEATURE_BITS = 256,
    /* No compressed record of sonde's unpacks to more. perf sizes its buffers by this. */
    PERFDATA_LARGEST_FRAME = 512 * 1024,
    RECORD_HEADER_SIZE = 8,
    RECORD_MAX_SIZE = 65535,
};

enum {
    RECORD_CALLCHAIN_DEFERRED = 22,
    RECORD_FIRST_USER_TYPE = 64, /* From here on, written by the recorder and not by the kernel. */
    RECORD_ATTR = 64,
    RECORD_EVENT_TYPE = 65, /* Retired. sonde's own records use it: see extension.h. */
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_AUXTRACE = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
    RECORD_TYPE_LIMIT = 96, /* Higher types are counted together, as unknown. */
};

enum {
    EVENT_UPDATE_NAME = 2, /* The kind of that record which names an event. */
};

enum {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OS_RELEASE = 4,
    FEATURE_VERSION = 5,
    FEATURE_ARCH = 6,
    FEATURE_CPU_COUNT = 7,
    FEATURE_CPU_DESCRIPTION = 8,
    FEATURE_CPU_ID = 9,
    FEATURE_TOTAL_MEMORY = 10,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENT_DESCRIPTIONS = 12,
    FEATURE_GROUPS = 17,
    FEATURE_SAMPLE_TIME = 21,
    FEATURE_COMPRESSED = 27,
    FEATURE_CLOCK_DATA = 29,
};

/* A call chain entry: the user part follows in a later record, named by the next entry. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

/* The path of the kernel's map, which goes on with the name of the symbol at its `offset`. */
#define KERNEL_PATH "[kernel.kallsyms]"

/* In a build id record's misc: the id's length is given. */
#define MISC_BUILD_ID_SIZE (1 << 15)

/* The name that perf gives a record type, without "PERF_RECORD_", or NULL for an unknown one. */
const char *record_type_name(uint32_t type);
