#include "probe/convention.h"

#include "probe/types.h"

#include <elf.h>

typedef struct {
    uint16_t machine;
    unsigned general_count;
    uint8_t general[8];
    unsigned vector_count;
    uint8_t results[2];
    unsigned first_slot; /* Bytes from the stack pointer to the first parameter on the stack. */
    uint32_t preserved;
} Convention;

static const Convention conventions[] = {
    {EM_X86_64, 6, {5, 4, 1, 2, 8, 9}, 8, {0, 1}, 8, 0xf048},
    {EM_386, 0, {0}, 0, {0, 2}, 4, 0xe8},
    {EM_AARCH64, 8, {0, 1, 2, 3, 4, 5, 6, 7}, 8, {0, 1}, 0, 0x3ff80000},
};

/* What the conventions ask of a type. */
typedef struct {
    uint64_t size;
    uint64_t alignment;
    bool is_record;
    bool is_unknown;
    bool has_identity; /* C++ may not copy it bit by bit, so its address is passed. */
    bool is_packed;
    bool has_integer[2]; /* In each of its first two words. */
    bool has_any_integer;
    uint64_t float_size; /* Of the widest. */
    bool has_mixed_floats;
} Shape;

typedef enum {
    PASS_WORDS, /* Each word in a general or a vector register. */
    PASS_VECTORS,
    PASS_STACK,
    PASS_ADDRESS,
} Passing;

/* What the parameters so far have taken. */
typedef struct {
    const Cpu *cpu;
    const Convention *convention;
    unsigned general;
    unsigned vectors;
    uint64_t stack;
} Allocation;

static const Convention *convention_of(const Cpu *cpu)
{
    for (size_t i = 0; cpu && i < G_N_ELEMENTS(conventions); i++) {
        if (conventions[i].machine == cpu->elf_machine)
            return &conventions[i];
    }
    return NULL;
}

bool convention_preserves(const Cpu *cpu, unsigned number)
{
    const Convention *convention = convention_of(cpu);
    return convention && number < 32 && (convention->preserved >> number & 1);
}

static bool copies_own_class(Dwarf_Die *method, Dwarf_Die *record)
{
    unsigned count = 0;
    bool takes_own = false;
    FOREACH_CHILD(parameter, method) {
        Dwarf_Die type;
        if (dwarf_tag(&parameter) != DW_TAG_formal_parameter ||
            die_flag(&parameter, DW_AT_artificial))
            continue;
        count++;
        takes_own = type_of(&parameter, &type) && type_is_reference(&type) &&
                    type_of(&type, &type) && type.addr == record->addr;
    }
    return count == 1 && takes_own;
}

/* A virtual function, or a destructor or a copy or move constructor that someone wrote. */
static bool gives_identity(Dwarf_Die *method, Dwarf_Die *record)
{
    const char *name = dwarf_diename(method);
    const char *class = dwarf_diename(record);
    if (die_number(method, DW_AT_virtuality, 0))
        return true;
    if (!name || !class || die_flag(method, DW_AT_artificial) || die_flag(method, DW_AT_deleted) ||
        die_number(method, DW_AT_defaulted, 0) == DW_DEFAULTED_in_class)
        return false;
    bool is_constructor = strlen(name) == strcspn(class, "<") && g_str_has_prefix(class, name);
    return name[0] == '~' || (is_constructor && copies_own_class(method, record));
}

static void shape_add_scalar(Shape *shape, Dwarf_Die *type, uint64_t offset, uint64_t size)
{
    unsigned encoding = type_encoding(type);
    uint64_t unit = MAX(encoding == DW_ATE_complex_float ? size / 2 : size, 1);
    shape->alignment = MAX(shape->alignment, unit);
    shape->is_packed |= offset % unit != 0;
    if (encoding == DW_ATE_float || encoding == DW_ATE_complex_float) {
        shape->has_mixed_floats |= shape->float_size && shape->float_size != unit;
        shape->float_size = MAX(shape->float_size, unit);
        return;
    }
    shape->has_any_integer = true;
    for (uint64_t word = 0; word < 2; word++)
        shape->has_integer[word] |= offset < (word + 1) * 8 && offset + size > word * 8;
}

static void shape_add(Shape *shape, Dwarf_Die *type, uint64_t offset, int depth);

static void shape_add_record(Shape *shape, Dwarf_Die *record, uint64_t offset, int depth)
{
    /* clang states the answer; for gcc it follows from the methods. */
    uint64_t stated = die_number(record, DW_AT_calling_convention, 0);
    shape->has_identity |= stated == DW_CC_pass_by_reference;
    shape->is_unknown |= dwarf_hasattr(record, DW_AT_declaration);
    FOREACH_CHILD(child, record) {
        Member member;
        Dwarf_Die type;
        if (!stated && dwarf_tag(&child) == DW_TAG_subprogram)
            shape->has_identity |= gives_identity(&child, record);
        if (!member_read(&child, &member) || !type_of(&child, &type))
            continue;
        shape->has_identity |= member.is_virtual;
        if (member.bits)
            shape_add_scalar(shape, &type, offset + member.bit_offset / 8, 1);
        else
            shape_add(shape, &type, offset + member.bit_offset / 8, depth + 1);
    }
}

static void shape_add(Shape *shape, Dwarf_Die *type, uint64_t offset, int depth)
{
    uint64_t size = type_size(type);
    Dwarf_Die element;
    shape->alignment = MAX(shape->alignment, die_number(type, DW_AT_alignment, 1));
    if (depth > TYPE_DEPTH_LIMIT || dwarf_hasattr(type, DW_AT_GNU_vector)) {
        shape->is_unknown = true;
    } else if (type_is_record(type)) {
        shape_add_record(shape, type, offset, depth);
    } else if (dwarf_tag(type) == DW_TAG_array_type && type_of(type, &element)) {
        uint64_t stride = MAX(type_size(&element), 1);
        for (uint64_t at = 0; at < size && (at == 0 || offset + at < 16); at += stride)
            shape_add(shape, &element, offset + at, depth + 1);
    } else {
        shape->is_unknown |= size == 0 || dwarf_tag(type) == DW_TAG_ptr_to_member_type;
        shape_add_scalar(shape, type, offset, size);
    }
}

/* Of a parameter, or of a function's result. Its size is 0 for void. */
static Shape shape_of(Dwarf_Die *die)
{
    Dwarf_Die type;
    Shape shape = {.alignment = 1};
    if (!type_of(die, &type))
        return shape;
    shape.size = type_size(&type);
    shape.is_record = type_is_record(&type) || dwarf_tag(&type) == DW_TAG_array_type;
    shape_add(&shape, &type, 0, 0);
    /* Only for scalars do these languages do as C does. */
    int language = die_language(die);
    shape.is_unknown |= shape.is_record && (language == DW_LANG_Rust || language == DW_LANG_Go);
    return shape;
}

static Passing passing_of(const Convention *convention, const Shape *shape)
{
    if (shape->has_identity)
        return PASS_ADDRESS;
    if (convention->machine == EM_386)
        return PASS_STACK;
    if (convention->machine == EM_X86_64)
        return shape->size > 16 || shape->is_packed || shape->float_size > 8 ? PASS_STACK
                                                                             : PASS_WORDS;
    if (shape->float_size && !shape->has_any_integer && !shape->has_mixed_floats &&
        shape->size <= 4 * shape->float_size)
        return PASS_VECTORS;
    return shape->size > 16 ? PASS_ADDRESS : PASS_WORDS;
}

static uint64_t round_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

static unsigned word_count(const Cpu *cpu, const Shape *shape)
{
    bool is_empty = !shape->has_any_integer && !shape->float_size;
    if (is_empty && cpu->elf_machine == EM_X86_64)
        return 0;
    return (unsigned)(round_up(shape->size, cpu->word_size) / cpu->word_size);
}

static bool is_general_word(const Cpu *cpu, const Shape *shape, unsigned word)
{
    return cpu->elf_machine != EM_X86_64 || shape->has_integer[word];
}

/* For a value of at most two words. */
static Storage in_registers(const Cpu *cpu, const Shape *shape, const uint8_t *registers)
{
    Storage storage = {.count = word_count(cpu, shape)};
    for (unsigned word = 0; word < storage.count; word++) {
        Piece *piece = &storage.pieces[word];
        piece->bits = (uint64_t)cpu->word_size * 8;
        piece->kind = is_general_word(cpu, shape, word) ? PIECE_VALUE : PIECE_VECTOR;
        if (piece->kind == PIECE_VALUE)
            piece->operand = operand_register(*registers++, 0);
    }
    return storage;
}

static Storage allocate_stack(Allocation *taken, const Shape *shape)
{
    uint64_t word = taken->cpu->word_size;
    uint64_t start = round_up(taken->stack, word == 4 ? word : MAX(shape->alignment, word));
    taken->stack = start + round_up(shape->size, word);
    int64_t offset = (int64_t)(taken->convention->first_slot + start);
    return storage_whole(PIECE_MEMORY, operand_register(taken->cpu->stack_register, offset));
}

static Storage allocate_words(Allocation *taken, const Shape *shape)
{
    const Convention *convention = taken->convention;
    bool is_arm = convention->machine == EM_AARCH64;
    unsigned words = word_count(taken->cpu, shape);
    unsigned general = 0;
    for (unsigned word = 0; word < words; word++)
        general += is_general_word(taken->cpu, shape, word);
    if (is_arm && shape->alignment == 16)
        taken->general += taken->general % 2;
    if (taken->general + general > convention->general_count ||
        taken->vectors + words - general > convention->vector_count) {
        if (is_arm)
            taken->general = convention->general_count;
        return allocate_stack(taken, shape);
    }
    Storage storage = in_registers(taken->cpu, shape, convention->general + taken->general);
    taken->general += general;
    taken->vectors += words - general;
    return storage;
}

static Storage allocate_address(Allocation *taken)
{
    Shape pointer = {.size = taken->cpu->word_size, .has_integer = {true}, .has_any_integer = true};
    Piece piece = allocate_words(taken, &pointer).pieces[0];
    if (piece.kind == PIECE_MEMORY)
        operand_load(&piece.operand);
    return storage_whole(PIECE_MEMORY, piece.operand);
}

static Storage allocate(Allocation *taken, const Shape *shape)
{
    Passing passing = passing_of(taken->convention, shape);
    if (passing == PASS_ADDRESS)
        return allocate_address(taken);
    if (passing == PASS_WORDS)
        return allocate_words(taken, shape);
    if (passing == PASS_VECTORS) {
        uint64_t wanted = taken->vectors + shape->size / MAX(shape->float_size, 1);
        taken->vectors = (unsigned)MIN(wanted, taken->convention->vector_count);
        if (taken->vectors == wanted)
            return storage_lacking(PIECE_VECTOR);
    }
    return allocate_stack(taken, shape);
}

/* Whether the caller passes the address at which it wants the result. */
static bool returns_in_memory(const Convention *convention, const Shape *shape)
{
    Passing passing = passing_of(convention, shape);
    /* It is passed on the stack, but comes back in a floating-point register. */
    bool is_lone_float = convention->machine == EM_X86_64 && shape->size == shape->float_size &&
                         !shape->has_any_integer && !shape->has_mixed_floats;
    return passing == PASS_ADDRESS || (passing == PASS_STACK && shape->is_record && !is_lone_float);
}

static bool allocate_until(Allocation *taken, Dwarf_Die *parent, const char *name, Storage *storage)
{
    FOREACH_CHILD(parameter, parent) {
        int tag = dwarf_tag(&parameter);
        if (tag == DW_TAG_GNU_formal_parameter_pack && dwarf_tag(parent) != tag &&
            allocate_until(taken, &parameter, name, storage))
            return true;
        if (tag != DW_TAG_formal_parameter)
            continue;
        Shape shape = shape_of(&parameter);
        if (shape.is_unknown)
            return true;
        Storage own = allocate(taken, &shape);
        if (g_strcmp0(dwarf_diename(&parameter), name) == 0) {
            *storage = own;
            return true;
        }
    }
    return false;
}

Storage convention_parameter(const Cpu *cpu, Dwarf_Die *function, const char *name)
{
    Storage storage = storage_lacking(PIECE_UNKNOWN_CONVENTION);
    Allocation taken = {.cpu = cpu, .convention = convention_of(cpu)};
    Shape result = shape_of(function);
    if (!taken.convention || result.is_unknown || die_language(function) == DW_LANG_Go ||
        die_number(function, DW_AT_calling_convention, DW_CC_normal) != DW_CC_normal)
        return storage;
    /* arm64 has a register for just this. */
    if (cpu->elf_machine != EM_AARCH64 && returns_in_memory(taken.convention, &result))
        allocate_address(&taken);
    allocate_until(&taken, function, name, &storage);
    return storage;
}

Storage convention_result(const Cpu *cpu, Dwarf_Die *function)
{
    const Convention *convention = convention_of(cpu);
    Shape shape = shape_of(function);
    if (!convention || shape.is_unknown)
        return storage_lacking(PIECE_UNKNOWN_CONVENTION);
    if (returns_in_memory(convention, &shape))
        return cpu->elf_machine == EM_AARCH64
                   ? storage_lacking(PIECE_ABSENT)
                   : storage_whole(PIECE_MEMORY, operand_register(convention->results[0], 0));
    if (passing_of(convention, &shape) == PASS_VECTORS || (shape.float_size && !shape.is_record))
        return storage_lacking(PIECE_VECTOR);
    if (word_count(cpu, &shape) > G_N_ELEMENTS(convention->results))
        return storage_lacking(PIECE_UNKNOWN_CONVENTION);
    return in_registers(cpu, &shape, convention->results);
}
