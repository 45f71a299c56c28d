#include "probe/reading.h"

#include "base/error.h"
#include "probe/registers.h"
#include "probe/types.h"

#include <inttypes.h>
#include <sys/utsname.h>

/* How the kernel is to read: a type in its syntax, taken apart. */
typedef struct {
    ValueForm form;
    uint32_t bits; /* 0 for a string, or to keep the value's own. */
    bool is_signed;
    bool is_in_memory; /* A string or an array. */
    const char *text;  /* NULL if `form` and `bits` say it all. */
} Reading;

static const struct {
    const char *pattern;
    Reading reading;
} casts[] = {
    {"^s(8|16|32|64)?$", {.form = FORM_SIGNED, .is_signed = true}},
    {"^u(8|16|32|64)?$", {.form = FORM_UNSIGNED}},
    {"^x(8|16|32|64)?$", {.form = FORM_HEXADECIMAL}},
    {"^f(32|64)$", {.form = FORM_FLOAT}},
    {"^char$", {.form = FORM_CHARACTER, .bits = 8}},
    {"^u?string(\\[[0-9]+])?$", {.form = FORM_STRING, .is_in_memory = true, .text = ""}},
    {"^symstr$", {.form = FORM_STRING, .text = ""}},
    {"^symbol$", {.form = FORM_HEXADECIMAL, .text = ""}},
    {"^b[0-9]+@[0-9]+/(8|16|32|64)$", {.form = FORM_UNSIGNED, .text = ""}},
    {"^s(8|16|32|64)\\[[0-9]+]$", {.form = FORM_SIGNED, .is_in_memory = true, .text = ""}},
    {"^u(8|16|32|64)\\[[0-9]+]$", {.form = FORM_UNSIGNED, .is_in_memory = true, .text = ""}},
    {"^x(8|16|32|64)\\[[0-9]+]$", {.form = FORM_HEXADECIMAL, .is_in_memory = true, .text = ""}},
};

static bool parse_cast(const char *cast, Reading *reading, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(casts); i++) {
        if (!g_regex_match_simple(casts[i].pattern, cast, 0, 0))
            continue;
        *reading = casts[i].reading;
        if (g_ascii_isdigit(cast[1]))
            reading->bits = (uint32_t)g_ascii_strtoull(cast + 1, NULL, 10);
        if (reading->text)
            reading->text = cast;
        return true;
    }
    return error_set(
        error,
        "there is no type ':%s'; use u8 to u64, s8 to s64, x8 to x64, f32, f64, char, string, "
        "ustring, symbol, bWIDTH@OFFSET/SIZE or an array such as x8[4]",
        cast);
}

static uint32_t round_to_field(uint64_t bits)
{
    return bits <= 8 ? 8 : bits <= 16 ? 16 : bits <= 32 ? 32 : 64;
}

static void append_type(GString *text, const Reading *reading, uint64_t shift)
{
    uint32_t field = round_to_field(shift + reading->bits);
    bool is_number = reading->form != FORM_HEXADECIMAL && reading->form != FORM_FLOAT;
    if (reading->text)
        g_string_append_printf(text, ":%s", reading->text);
    else if (field != reading->bits)
        g_string_append_printf(text, ":b%u@%" PRIu64 "/%u", reading->bits, shift, field);
    else
        g_string_append_printf(text, ":%c%u",
                               reading->is_signed ? 's'
                               : is_number        ? 'u'
                                                  : 'x',
                               field);
}

bool reading_of_raw(const Cpu *cpu, const char *source, const char *cast, Fetch *fetch,
                    GError **error)
{
    Reading reading = {.form = FORM_HEXADECIMAL};
    if (!cast && (g_ascii_strcasecmp(source, "$comm") == 0 || g_str_has_prefix(source, "\\\"")))
        cast = "string";
    g_autofree char *spelled = registers_respell(cpu, source, error);
    if (!spelled || (cast && !parse_cast(cast, &reading, error)))
        return false;
    if (!reading.bits && reading.form != FORM_STRING)
        reading.bits = cpu ? cpu->word_size * 8U : 64;
    /* The kernel wants the string's memory, not a register that points to it. */
    bool points = reading.is_in_memory && (spelled[0] == '%' || spelled[0] == '$') &&
                  g_ascii_strcasecmp(source, "$comm") != 0;
    GString *text = g_string_new(NULL);
    g_string_printf(text, points ? "+0(%s)" : "%s", spelled);
    if (cast || reading.bits < 64)
        append_type(text, &reading, 0);
    *fetch = (Fetch){
        .instruction = g_string_free(text, false), .form = reading.form, .bits = reading.bits};
    return true;
}

/* The kernel follows pointers of its own size, whatever the program's are. */
static bool is_narrower_than_kernel(const Binary *binary)
{
    struct utsname host;
    const Cpu *kernel = uname(&host) == 0 ? cpu_find(host.machine) : NULL;
    return binary->kind == BINARY_USER && kernel && kernel != binary->cpu &&
           kernel->narrow == binary->cpu;
}

/* The innermost term. It takes in the first load where it is itself a load. */
static GString *spell_base(const Viewpoint *view, Operand *operand, unsigned *loads, GError **error)
{
    const Cpu *cpu = view->binary->cpu;
    if (operand->base == BASE_IMAGE && view->binary->kind == BINARY_USER) {
        /* Not @+OFFSET, which Linux has long added twice. */
        operand->loads[0] = (int64_t)((uint64_t)operand->loads[0] - view->site->address);
        operand->base = BASE_REGISTER;
        operand->number = cpu->pc_register;
    }
    g_autofree char *text = NULL;
    *loads = operand->base != BASE_REGISTER;
    if (operand->base == BASE_REGISTER)
        text = g_strconcat("%", register_name(cpu, operand->number), NULL);
    else if (operand->base == BASE_ZERO)
        text = g_strdup_printf("@0x%" PRIx64, (uint64_t)operand->loads[0]);
    else
        text = binary_spell_data(view->binary, (uint64_t)operand->loads[0], error);
    return text ? g_string_new(text) : NULL;
}

static GString *spell_piece(const Access *access, Piece piece, GError **error)
{
    Operand *operand = &piece.operand;
    if (piece.kind == PIECE_MEMORY && !operand_load(operand)) {
        error_format(error, 0, "'%s' follows more than the %d pointers that the kernel will",
                     access->text, OPERAND_LOAD_LIMIT);
        return NULL;
    }
    if (operand->base == BASE_ZERO && !operand->load_count) {
        g_autofree char *constant = g_strdup_printf("\\%" PRId64, operand->addend);
        return g_string_new(constant);
    }
    if (operand->addend || (operand->base == BASE_IMAGE && !operand->load_count)) {
        access_refuse(access, PIECE_COMPUTED, error);
        return NULL;
    }
    if (operand->load_count > 1 && is_narrower_than_kernel(access->view->binary)) {
        error_format(error, 0,
                     "'%s' is behind a 32-bit pointer in memory, which a 64-bit kernel cannot "
                     "follow; probe a line where the pointer is in a register",
                     access->text);
        return NULL;
    }
    unsigned done;
    GString *text = spell_base(access->view, operand, &done, error);
    for (unsigned i = done; text && i < operand->load_count; i++) {
        g_autofree char *opening = g_strdup_printf("%+" PRId64 "(", operand->loads[i]);
        g_string_append_c(g_string_prepend(text, opening), ')');
    }
    return text;
}

static GArray *read_enumerators(Dwarf_Die *type, const Reading *reading)
{
    GArray *enumerators = g_array_new(false, false, sizeof(Enumerator));
    unsigned spare = 64 - (unsigned)MIN(type_size(type) * 8, 64);
    FOREACH_CHILD(child, type) {
        uint64_t top = die_number(&child, DW_AT_const_value, 0) << (spare % 64);
        Enumerator enumerator = {reading->is_signed ? (int64_t)top >> (spare % 64)
                                                    : (int64_t)(top >> (spare % 64)),
                                 dwarf_diename(&child)};
        if (dwarf_tag(&child) == DW_TAG_enumerator && enumerator.name)
            g_array_append_val(enumerators, enumerator);
    }
    return enumerators;
}

static bool is_character(Dwarf_Die *type)
{
    return dwarf_tag(type) == DW_TAG_base_type && g_strcmp0(dwarf_diename(type), "char") == 0;
}

static bool is_text(Access *access)
{
    Dwarf_Die element;
    return dwarf_tag(&access->type) == DW_TAG_array_type && type_of(&access->type, &element) &&
           is_character(&element) && type_dimension(&access->type, access->dimension).is_last;
}

static bool is_scalar(Dwarf_Die *type)
{
    return !type_is_record(type) && dwarf_tag(type) != DW_TAG_array_type;
}

static uint64_t bits_of(Access *access)
{
    if (access->field_bits)
        return access->field_bits;
    uint64_t size = type_size(&access->type);
    return 8 * (size ? size : access->view->binary->cpu->word_size);
}

static bool refuse_aggregate(Access *access, GError **error)
{
    if (!type_is_record(&access->type))
        return error_set(error, "'%s' is an array; name an element, as in '%s[0]'", access->text,
                         access->text);
    FOREACH_CHILD(child, &access->type) {
        Member member;
        if (member_read(&child, &member) && dwarf_diename(&child))
            return error_set(error, "'%s' is not a single value; name a member, as in '%s.%s'",
                             access->text, access->text, dwarf_diename(&child));
    }
    return error_set(error, "'%s' is not a single value; name a member", access->text);
}

static bool reading_of_type(Access *access, Reading *reading, GError **error)
{
    Dwarf_Die *type = &access->type;
    if (is_text(access))
        return parse_cast("string", reading, error);
    if (!is_scalar(type))
        return refuse_aggregate(access, error);
    unsigned encoding = type_encoding(type);
    uint64_t bits = bits_of(access);
    if (bits > 64 || encoding == DW_ATE_complex_float || (encoding == DW_ATE_float && bits < 32))
        return error_set(error,
                         "'%s' is of a type that the kernel cannot fetch whole; '%s:x64' gives "
                         "its first bits",
                         access->text, access->text);
    *reading = (Reading){.bits = (uint32_t)bits,
                         .is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char};
    reading->form = dwarf_tag(type) == DW_TAG_enumeration_type ? FORM_ENUM
                    : dwarf_tag(type) != DW_TAG_base_type      ? FORM_HEXADECIMAL
                    : encoding == DW_ATE_float                 ? FORM_FLOAT
                    : encoding == DW_ATE_boolean               ? FORM_BOOLEAN
                    : is_character(type) && bits == 8          ? FORM_CHARACTER
                    : reading->is_signed                       ? FORM_SIGNED
                                                               : FORM_UNSIGNED;
    return true;
}

/* A string or an array is read from where a pointer points, or from the value's own memory. */
static bool reach_memory(Access *access, const Reading *reading, GError **error)
{
    bool is_string = reading->form == FORM_STRING;
    if (type_is_pointer(&access->type))
        return access_follow(access, error);
    if (is_string && is_scalar(&access->type) && type_size(&access->type) != 1)
        return error_set(error, "'%s' is no string: it is neither a pointer nor an array",
                         access->text);
    return true;
}

bool reading_of_value(Access *access, const char *cast, Fetch *fetch, GError **error)
{
    Reading reading = {0};
    if (cast ? !parse_cast(cast, &reading, error) : !reading_of_type(access, &reading, error))
        return false;
    if (reading.is_in_memory && !reach_memory(access, &reading, error))
        return false;
    uint32_t own_bits = (uint32_t)MIN(bits_of(access), 64);
    if (reading.form != FORM_STRING && (!reading.bits || access->field_bits))
        reading.bits = own_bits;
    /* What a wider cast brings along is no part of a scalar. */
    bool is_bounded = is_scalar(&access->type) && !reading.text;
    uint32_t bits = is_bounded ? MIN(reading.bits, own_bits) : reading.bits;

    Piece piece;
    uint64_t shift;
    if (!access_locate(access, bits, &piece, &shift, error))
        return false;
    if (shift + bits > 64 || (reading.text && shift) ||
        (reading.is_in_memory && piece.kind != PIECE_MEMORY))
        return access_refuse(access, PIECE_COMPUTED, error);
    if (shift)
        reading.bits = bits;
    GString *text = spell_piece(access, piece, error);
    if (!text)
        return false;
    append_type(text, &reading, shift);
    *fetch = (Fetch){.instruction = g_string_free(text, false), .form = reading.form, .bits = bits};
    if (reading.form == FORM_ENUM)
        fetch->enumerators = read_enumerators(&access->type, &reading);
    return true;
}
