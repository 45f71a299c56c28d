#include "probe/evaluate.h"

#include "probe/registers.h"
#include "probe/types.h"

enum {
    STACK_LIMIT = 8,
    LIST_HEADER_SIZE = 12,
};

typedef struct {
    const Viewpoint *view;
    Expression *expression;
    bool is_frame_base;
    Operand stack[STACK_LIMIT];
    unsigned depth;
    Piece piece;           /* What the operations since the last DW_OP_piece have said. */
    unsigned loaded_bytes; /* If not 0, only this much of the top's last load counts. */
} Machine;

static bool is_list(Dwarf_Attribute *attribute)
{
    unsigned form = dwarf_whatform(attribute);
    return form == DW_FORM_sec_offset || form == DW_FORM_loclistx || form == DW_FORM_data4 ||
           form == DW_FORM_data8;
}

/* Where libdw is to start reading a list of a unit whose base address it does not know. From 0 it
 * would find the list itself, but drop the base that it is given. */
static ptrdiff_t split_list_start(Dwarf_Attribute *attribute, bool swap)
{
    Dwarf_Word index;
    if (dwarf_whatform(attribute) != DW_FORM_loclistx || dwarf_formudata(attribute, &index) != 0)
        return 0;
    Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(attribute->cu));
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        const Elf_Data *data =
            name && g_str_has_prefix(name, ".debug_loclists") ? elf_getdata(section, NULL) : NULL;
        if (!data)
            continue;
        Cursor table = cursor_make(data->d_buf, data->d_size, swap);
        cursor_bytes(&table, LIST_HEADER_SIZE);
        cursor_array(&table, index, 4);
        uint32_t offset = cursor_u32(&table);
        return table.failed ? 0 : (ptrdiff_t)offset + LIST_HEADER_SIZE;
    }
    return 0;
}

/* gcc gives an empty range to what holds only between two statements that share an address. The
 * first such is a parameter's value on arrival; otherwise it is the last resort. */
static bool search_list(const Viewpoint *view, bool is_parameter, Expression *found)
{
    uint64_t address = view->site->address;
    Dwarf_Addr base = view->site->list_bias;
    ptrdiff_t offset = base ? split_list_start(&found->attribute, view->binary->file->swap) : 0;
    Dwarf_Addr start;
    Dwarf_Addr end;
    Expression entry = *found;
    for (bool is_first = true;
         (offset = dwarf_getlocations(&entry.attribute, offset, &base, &start, &end,
                                      &entry.operations, &entry.count)) > 0;
         is_first = false) {
        if (start <= address && address < end) {
            *found = entry;
            return true;
        }
        if (start == address && end == address) {
            *found = entry;
            if (is_parameter && is_first)
                return true;
        }
    }
    /* The walk stops at an operation that libdw does not know, while this passes over it. */
    if (offset < 0 && !view->site->list_bias)
        dwarf_getlocation_addr(&found->attribute, address, &found->operations, &found->count, 1);
    return found->count > 0;
}

bool expression_find(const Viewpoint *view, Dwarf_Die *die, unsigned attribute,
                     Expression *expression)
{
    *expression = (Expression){0};
    if (!dwarf_attr_integrate(die, attribute, &expression->attribute))
        return false;
    expression->is_listed = is_list(&expression->attribute);
    if (expression->is_listed)
        return search_list(view, dwarf_tag(die) == DW_TAG_formal_parameter, expression);
    return dwarf_getlocation(&expression->attribute, &expression->operations, &expression->count) ==
           0;
}

static Storage bytes_evaluate(const Dwarf_Block *block)
{
    Storage storage = {0};
    for (size_t at = 0; at < block->length && storage.count < STORAGE_PIECE_LIMIT; at += 8) {
        size_t size = MIN(block->length - at, 8);
        uint64_t word = 0;
        memcpy(&word, block->data + at, size);
        storage.pieces[storage.count++] = (Piece){.kind = PIECE_VALUE,
                                                  .bits = size * 8,
                                                  .operand.addend = (int64_t)GUINT64_FROM_LE(word)};
    }
    return storage;
}

Storage constant_evaluate(Dwarf_Attribute *attribute)
{
    Dwarf_Block block;
    Dwarf_Word number;
    if (dwarf_formblock(attribute, &block) == 0)
        return bytes_evaluate(&block);
    if (dwarf_formudata(attribute, &number) == 0)
        return storage_whole(PIECE_VALUE, (Operand){.addend = (int64_t)number});
    return storage_lacking(PIECE_COMPUTED);
}

/* The first reason stands. */
static void fail(Machine *machine, PieceKind reason)
{
    if (machine->piece.kind <= PIECE_IMPLICIT)
        machine->piece.kind = reason;
}

static void push(Machine *machine, Operand operand)
{
    if (machine->depth < STACK_LIMIT)
        machine->stack[machine->depth++] = operand;
    else
        fail(machine, PIECE_COMPUTED);
}

static Operand pop(Machine *machine)
{
    if (machine->depth)
        return machine->stack[--machine->depth];
    fail(machine, PIECE_COMPUTED);
    return (Operand){0};
}

static void push_register(Machine *machine, uint64_t number, uint64_t offset, bool is_address)
{
    Operand operand = operand_register((unsigned)number, 0);
    if (!register_name(machine->view->binary->cpu, operand.number))
        fail(machine, PIECE_VECTOR);
    else if (is_address && !machine->expression->is_listed &&
             !viewpoint_body_register(machine->view, operand.number, &operand))
        fail(machine, PIECE_NO_FRAME);
    operand_add(&operand, offset);
    push(machine, operand);
}

static Storage run(const Viewpoint *view, Expression *expression, bool is_frame_base);

static void push_frame_base(Machine *machine, uint64_t offset)
{
    const Viewpoint *view = machine->view;
    Expression expression;
    Piece base = {.kind = PIECE_NO_FRAME};
    if (!machine->is_frame_base && view->function &&
        expression_find(view, view->function, DW_AT_frame_base, &expression))
        base = run(view, &expression, true).pieces[0];
    if (base.kind != PIECE_MEMORY && base.kind != PIECE_VALUE)
        fail(machine, PIECE_NO_FRAME);
    operand_add(&base.operand, offset);
    push(machine, base.operand);
}

/* What a register held on entry is known only while the function is still there. */
static void push_entry_value(Machine *machine, Dwarf_Op *operation)
{
    Expression inner = {.is_listed = true};
    if (machine->view->site->address != machine->view->entry ||
        dwarf_getlocation_attr(&machine->expression->attribute, operation, &inner.attribute) != 0 ||
        dwarf_getlocation(&inner.attribute, &inner.operations, &inner.count) != 0 ||
        inner.count != 1 || inner.operations->atom < DW_OP_reg0 ||
        inner.operations->atom > DW_OP_reg31)
        fail(machine, PIECE_ABSENT);
    else
        push_register(machine, inner.operations->atom - DW_OP_reg0, 0, false);
}

static void push_indexed(Machine *machine, Dwarf_Op *operation, OperandBase base)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr address = 0;
    if (dwarf_getlocation_attr(&machine->expression->attribute, operation, &attribute) != 0 ||
        (dwarf_formaddr(&attribute, &address) != 0 && dwarf_formudata(&attribute, &address) != 0))
        fail(machine, PIECE_ABSENT);
    push(machine, (Operand){.base = base, .addend = (int64_t)address});
}

static bool is_constant(const Operand *operand)
{
    return operand->base == BASE_ZERO && !operand->load_count;
}

static void combine(Machine *machine, bool subtracts)
{
    Operand right = pop(machine);
    Operand left = pop(machine);
    if (is_constant(&right)) {
        operand_add(&left, subtracts ? -(uint64_t)right.addend : (uint64_t)right.addend);
        push(machine, left);
    } else if (is_constant(&left) && !subtracts) {
        operand_add(&right, (uint64_t)left.addend);
        push(machine, right);
    } else {
        fail(machine, PIECE_COMPUTED);
    }
}

static void load(Machine *machine, uint64_t size)
{
    Operand address = pop(machine);
    if (!operand_load(&address))
        fail(machine, PIECE_COMPUTED);
    push(machine, address);
    machine->loaded_bytes = size < machine->view->binary->cpu->word_size ? (unsigned)size : 0;
}

/* Returns whether the operation is one that only pushes. */
static bool step_push(Machine *machine, Dwarf_Op *operation)
{
    uint8_t atom = operation->atom;
    Operand operand = {.addend = (int64_t)operation->number};
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
        push(machine, (Operand){.addend = atom - DW_OP_lit0});
    } else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
        push(machine, operand);
    } else if (atom == DW_OP_addr) {
        operand.base = BASE_IMAGE;
        push(machine, operand);
    } else if (atom == DW_OP_addrx || atom == DW_OP_GNU_addr_index) {
        push_indexed(machine, operation, BASE_IMAGE);
    } else if (atom == DW_OP_constx || atom == DW_OP_GNU_const_index) {
        push_indexed(machine, operation, BASE_ZERO);
    } else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
        push_register(machine, atom - DW_OP_breg0, operation->number, true);
    } else if (atom == DW_OP_bregx) {
        push_register(machine, operation->number, operation->number2, true);
    } else if (atom == DW_OP_regval_type || atom == DW_OP_GNU_regval_type) {
        push_register(machine, operation->number, 0, false);
    } else if (atom == DW_OP_fbreg) {
        push_frame_base(machine, operation->number);
    } else if (atom == DW_OP_call_frame_cfa) {
        if (!viewpoint_frame_address(machine->view, &operand))
            fail(machine, PIECE_NO_FRAME);
        push(machine, operand);
    } else if (atom == DW_OP_entry_value || atom == DW_OP_GNU_entry_value) {
        push_entry_value(machine, operation);
    } else {
        return false;
    }
    return true;
}

static void become(Machine *machine, PieceKind kind)
{
    if (machine->piece.kind == PIECE_MEMORY)
        machine->piece.kind = kind;
}

static void point_implicitly(Machine *machine, Dwarf_Op *operation)
{
    if (dwarf_getlocation_die(&machine->expression->attribute, operation, &machine->piece.target))
        fail(machine, PIECE_ABSENT);
    push(machine, (Operand){.addend = (int64_t)operation->number2});
    become(machine, PIECE_IMPLICIT);
}

static void push_implicit_value(Machine *machine, Dwarf_Op *operation)
{
    Dwarf_Block block;
    if (dwarf_getlocation_implicit_value(&machine->expression->attribute, operation, &block) != 0 ||
        block.length > 8)
        fail(machine, PIECE_COMPUTED);
    else
        push(machine, bytes_evaluate(&block).pieces[0].operand);
    become(machine, PIECE_VALUE);
}

static void step(Machine *machine, Dwarf_Op *operation)
{
    uint8_t atom = operation->atom;
    if (machine->loaded_bytes && atom != DW_OP_stack_value)
        fail(machine, PIECE_COMPUTED);
    if (step_push(machine, operation))
        return;
    if ((atom >= DW_OP_reg0 && atom <= DW_OP_reg31) || atom == DW_OP_regx) {
        uint64_t number = atom == DW_OP_regx ? operation->number : (uint64_t)atom - DW_OP_reg0;
        push_register(machine, number, 0, machine->is_frame_base);
        become(machine, PIECE_VALUE);
    } else if (atom == DW_OP_stack_value) {
        become(machine, PIECE_VALUE);
    } else if (atom == DW_OP_plus_uconst) {
        push(machine, (Operand){.addend = (int64_t)operation->number});
        combine(machine, false);
    } else if (atom == DW_OP_plus || atom == DW_OP_minus) {
        combine(machine, atom == DW_OP_minus);
    } else if (atom == DW_OP_deref || atom == DW_OP_deref_size) {
        load(machine, atom == DW_OP_deref ? UINT64_MAX : operation->number);
    } else if (atom == DW_OP_implicit_value) {
        push_implicit_value(machine, operation);
    } else if (atom == DW_OP_implicit_pointer || atom == DW_OP_GNU_implicit_pointer) {
        point_implicitly(machine, operation);
    } else if (atom == DW_OP_form_tls_address || atom == DW_OP_GNU_push_tls_address) {
        machine->piece.kind = PIECE_THREAD_LOCAL;
    } else if (atom != DW_OP_nop) {
        fail(machine, atom == DW_OP_GNU_parameter_ref ? PIECE_ABSENT : PIECE_COMPUTED);
    }
}

/* A variable that the linker discarded is left at address 0, or at -1. */
static bool is_discarded(const Machine *machine, const Operand *address)
{
    return address->base == BASE_IMAGE && !address->load_count &&
           machine->view->binary->kind == BINARY_USER && address->addend <= 0;
}

static void finish_piece(Machine *machine, uint64_t bits, Storage *storage)
{
    if (!machine->depth || is_discarded(machine, &machine->stack[machine->depth - 1]))
        fail(machine, PIECE_ABSENT);
    if (machine->loaded_bytes && machine->piece.kind == PIECE_MEMORY)
        fail(machine, PIECE_COMPUTED);
    Piece piece = machine->piece;
    piece.operand = pop(machine);
    piece.bits = bits;
    if (piece.kind == PIECE_VALUE && piece.operand.load_count && !piece.operand.addend) {
        /* The value of what is at an address is simply there. */
        piece.kind = PIECE_MEMORY;
        piece.operand.addend = piece.operand.loads[--piece.operand.load_count];
        uint64_t loaded = (uint64_t)machine->loaded_bytes * 8;
        if (loaded && bits > loaded)
            piece.kind = PIECE_COMPUTED;
        else if (!bits)
            piece.bits = loaded;
    }
    if (storage->count < STORAGE_PIECE_LIMIT)
        storage->pieces[storage->count++] = piece;
    machine->depth = 0;
    machine->loaded_bytes = 0;
    machine->piece = (Piece){0};
}

static Storage run(const Viewpoint *view, Expression *expression, bool is_frame_base)
{
    Machine machine = {.view = view, .expression = expression, .is_frame_base = is_frame_base};
    Storage storage = {0};
    for (size_t i = 0; i < expression->count; i++) {
        Dwarf_Op *operation = &expression->operations[i];
        if (operation->atom == DW_OP_piece) {
            finish_piece(&machine, operation->number * 8, &storage);
        } else if (operation->atom == DW_OP_bit_piece) {
            if (operation->number2)
                fail(&machine, PIECE_COMPUTED);
            finish_piece(&machine, operation->number, &storage);
        } else {
            step(&machine, operation);
        }
    }
    if (!storage.count)
        finish_piece(&machine, 0, &storage);
    return storage;
}

Storage expression_evaluate_at(const Viewpoint *view, Expression *expression)
{
    return run(view, expression, false);
}
