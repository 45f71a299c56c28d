#include "core/cfi_program.h"
#include "target/jit_formats.h"

#include <sys/stat.h>
#include <unistd.h>

/* V8 signs the header's padding, and its line addresses allow for an ELF header before the code. */
#define V8_PADDING 0xdeadbeefU
/* As a file name: that of the entry before. */
#define SAME_FILE "\xff"

enum {
    MAGIC = 0x4a695444,
    FILE_HEADER_SIZE = 40,
    RECORD_HEADER_SIZE = 16,
    SMALLEST_LINE = 17,
    FLAG_ARCH_TIMESTAMP = 1 << 0,
    V8_LINE_BIAS = 0x40,
    LARGEST_RECORD = 256 * 1024 * 1024,
};

TABLE_DEFINE(ByIndex, by_index, uint64_t, const JitFunction *, hash_u64, TABLE_SAME)
TABLE_DEFINE(PendingLines, pending_lines, uint64_t, JitFunction, hash_u64, TABLE_SAME)

struct JitDump {
    int fd;
    JitTable *table;
    uint64_t position; /* 0 until the header is read. */
    bool swap;
    uint16_t elf_machine;
    uint64_t line_bias;
    GByteArray *record;
    ByIndex loaded;
    PendingLines lines;      /* By the address of the load that they await. */
    const uint8_t *eh_frame; /* For the next load. */
    uint32_t eh_frame_size;
};

JitDump *jit_dump_new(int fd, JitTable *table)
{
    JitDump *dump = g_new(JitDump, 1);
    *dump = (JitDump){.fd = fd, .table = table, .record = g_byte_array_new()};
    return dump;
}

void jit_dump_free(JitDump *dump)
{
    close(dump->fd);
    g_byte_array_unref(dump->record);
    by_index_clear(&dump->loaded);
    pending_lines_clear(&dump->lines);
    g_free(dump);
}

static void take_load(JitDump *dump, Cursor body, uint64_t time)
{
    cursor_bytes(&body, 16); /* The pid, tid and vma. */
    uint64_t address = cursor_u64(&body);
    uint64_t size = cursor_u64(&body);
    uint64_t index = cursor_u64(&body);
    const char *name = cursor_string(&body);
    const JitFunction *lines = pending_lines_find(&dump->lines, address);
    JitFunction function = {
        .address = address,
        .time = time,
        .size = body.failed || size > UINT32_MAX ? 0 : (uint32_t)size,
        .name = *name ? arena_string(&dump->table->arena, name) : NULL,
        .lines = lines ? lines->lines : NULL,
        .line_count = lines ? lines->line_count : 0,
        .eh_frame = g_steal_pointer(&dump->eh_frame),
        .eh_frame_size = dump->eh_frame_size,
        .code_position = cursor_remaining(&body) < size
                             ? 0
                             : dump->position + (uint64_t)(body.at - dump->record->data),
    };
    pending_lines_remove(&dump->lines, address);
    by_index_insert(&dump->loaded, index, NULL)->value = jit_table_add(dump->table, &function);
}

static void take_move(JitDump *dump, Cursor body, uint64_t time)
{
    cursor_bytes(&body, 16);
    JitFunction gap = {.address = cursor_u64(&body), .time = time};
    uint64_t address = cursor_u64(&body);
    gap.size = (uint32_t)cursor_u64(&body);
    const JitFunction **loaded = by_index_find(&dump->loaded, cursor_u64(&body));
    if (body.failed)
        return;
    jit_table_add(dump->table, &gap);
    JitFunction moved = loaded && *loaded ? **loaded : gap;
    moved.address = address;
    moved.time = time;
    jit_table_add(dump->table, &moved);
}

static void take_lines(JitDump *dump, Cursor body, uint64_t time)
{
    uint64_t address = cursor_u64(&body);
    uint64_t count = cursor_u64(&body);
    if (count == 0 || count > cursor_remaining(&body) / SMALLEST_LINE)
        return;
    JitLine *lines = arena_new(&dump->table->arena, JitLine, count);
    const char *file = "";
    for (uint64_t i = 0; i < count; i++) {
        uint64_t offset = cursor_u64(&body) - dump->line_bias - address;
        uint32_t line = cursor_u32(&body);
        cursor_u32(&body);
        const char *name = cursor_string(&body);
        if (!g_str_equal(name, SAME_FILE) && !g_str_equal(name, file))
            file = arena_string(&dump->table->arena, name);
        lines[i] = (JitLine){(uint32_t)MIN(offset, UINT32_MAX), line, file};
    }
    if (!body.failed)
        pending_lines_insert(&dump->lines, address, NULL)->value =
            (JitFunction){.lines = lines, .line_count = (uint32_t)count};
}

/* The specification puts .eh_frame_hdr first, and runtimes put it last. An .eh_frame begins with a
 * length and a zero. */
static void take_unwinding(JitDump *dump, Cursor body, uint64_t time)
{
    uint64_t size = cursor_u64(&body);
    uint64_t header_size = cursor_u64(&body);
    cursor_u64(&body);
    const uint8_t *data = cursor_bytes(&body, size);
    if (!data || size < 8 || header_size > size - 8 || dump->swap)
        return;
    bool header_first = load_u32(data + 4, false) != 0;
    dump->eh_frame_size = (uint32_t)(size - header_size);
    dump->eh_frame = arena_copy(&dump->table->arena, data + (header_first ? header_size : 0),
                                dump->eh_frame_size);
}

static void (*const takers[])(JitDump *dump, Cursor body, uint64_t time) = {
    [0] = take_load,
    [1] = take_move,
    [2] = take_lines,
    [4] = take_unwinding,
};

static Cursor fetch(JitDump *dump, uint32_t size)
{
    g_byte_array_set_size(dump->record, size);
    ssize_t got = pread(dump->fd, dump->record->data, size, (off_t)dump->position);
    return cursor_make(dump->record->data, (size_t)MAX(got, 0), dump->swap);
}

static bool read_header(JitDump *dump)
{
    Cursor header = fetch(dump, FILE_HEADER_SIZE);
    uint32_t magic = cursor_u32(&header);
    header.swap = magic != MAGIC;
    cursor_u32(&header);
    uint32_t size = cursor_u32(&header);
    dump->elf_machine = (uint16_t)cursor_u32(&header);
    dump->line_bias = cursor_u32(&header) == V8_PADDING ? V8_LINE_BIAS : 0;
    cursor_bytes(&header, 12); /* The pid and the time. */
    uint64_t flags = cursor_u64(&header);
    if ((header.swap && __builtin_bswap32(magic) != MAGIC) || size < FILE_HEADER_SIZE)
        return false;
    dump->table->untimed |= (flags & FLAG_ARCH_TIMESTAMP) != 0;
    dump->swap = header.swap;
    dump->position = size;
    return true;
}

bool jit_dump_read(JitDump *dump)
{
    struct stat status;
    if (fstat(dump->fd, &status) != 0 || status.st_size < FILE_HEADER_SIZE)
        return true;
    if (dump->position == 0 && !read_header(dump))
        return false;
    while (dump->position + RECORD_HEADER_SIZE <= (uint64_t)status.st_size) {
        Cursor header = fetch(dump, RECORD_HEADER_SIZE);
        uint32_t kind = cursor_u32(&header);
        uint32_t size = cursor_u32(&header);
        uint64_t time = cursor_u64(&header);
        if (size < RECORD_HEADER_SIZE || size > LARGEST_RECORD)
            return false;
        if (dump->position + size > (uint64_t)status.st_size)
            break;
        if (kind < G_N_ELEMENTS(takers) && takers[kind]) {
            Cursor body = fetch(dump, size);
            cursor_bytes(&body, RECORD_HEADER_SIZE);
            takers[kind](dump, body, time);
        }
        dump->position += size;
    }
    return true;
}

bool jit_dump_read_code(JitDump *dump, const JitFunction *function, Arena *arena, Code *code)
{
    if (!function->code_position)
        return false;
    uint8_t *bytes = arena_alloc(arena, function->size);
    *code = (Code){bytes, function->size, function->address, dump->elf_machine,
                   dump->swap != HOST_IS_BIG_ENDIAN};
    return pread(dump->fd, bytes, code->size, (off_t)function->code_position) ==
           (ssize_t)code->size;
}

/* Runtimes disagree on where the data is taken to lie, so its first function is put at the code. */
const UnwindRule *jit_function_rule(const JitFunction *function, const Cpu *cpu, uint32_t offset,
                                    Arena *arena)
{
    CfiSection *section = arena_new(arena, CfiSection, 1);
    *section = (CfiSection){.bytes = function->eh_frame,
                            .size = function->eh_frame_size,
                            .address = function->address + function->size,
                            .word_size = cpu->word_size};
    uint64_t place = 0;
    uint32_t entry = 0;
    do {
        CfiFunction described;
        if (!cfi_parse_function(section, entry, &described))
            continue;
        place = place ? place : described.start + offset;
        CfiProgram program;
        cfi_program_init(&program, cpu, &described);
        while (cfi_program_next(&program)) {
            if (place < program.start || place >= program.end)
                continue;
            UnwindRule *rule = arena_new(arena, UnwindRule, 1);
            unwind_rule_compile(cpu, arena_copy(arena, &program.row, sizeof program.row), rule);
            return rule;
        }
    } while (cfi_skip_entry(section, &entry));
    return NULL;
}
