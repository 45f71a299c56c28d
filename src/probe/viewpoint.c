#include "probe/viewpoint.h"

#include "core/cfi_program.h"

static uint64_t entry_of(Unit *unit, Dwarf_Die *function)
{
    g_autoptr(GArray) spans = g_array_new(false, false, sizeof(Span));
    unit_add_spans(unit, function, spans);
    return spans->len ? g_array_index(spans, Span, 0).start : 0;
}

Viewpoint viewpoint_make(Binary *binary, const Site *site)
{
    Viewpoint view = {.inspector = binary_inspector(binary), .binary = binary, .site = site};
    if (!site->scopes || !site->scopes->len)
        return view;
    view.scopes = &g_array_index(site->scopes, Dwarf_Die, 0);
    view.unit = &view.scopes[site->scopes->len - 1];
    for (size_t i = 0; i < site->scopes->len && !view.function; i++) {
        int tag = dwarf_tag(&view.scopes[i]);
        if (!view.own_count && (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine))
            view.own_count = i + 1;
        if (tag == DW_TAG_subprogram)
            view.function = &view.scopes[i];
    }
    Dwarf_Die function;
    view.home = view.function ? units_find(units_of(binary), site->address, &function) : NULL;
    if (view.home)
        view.entry = site->is_entry ? site->address : entry_of(view.home, view.function);
    return view;
}

/* The rule for the canonical frame address. */
typedef struct {
    unsigned number;
    int64_t offset;
    bool is_indirect;
} FrameRule;

/* Of expressions, it knows what gcc writes for a frame that it has realigned. */
static FrameRule rule_of(const CfiRow *row)
{
    if (!row->cfa_expression)
        return (FrameRule){row->cfa_register, row->cfa_offset, false};
    Cursor code = cfi_row_expression(row, row->cfa_expression);
    FrameRule rule = {.number = (unsigned)cursor_u8(&code) - DW_OP_breg0, .is_indirect = true};
    rule.offset = cursor_sleb(&code);
    if (rule.number > 31 || cursor_u8(&code) != DW_OP_deref || cursor_remaining(&code))
        rule.number = CPU_NO_REGISTER;
    return rule;
}

typedef struct {
    FrameRule here;
    FrameRule by_frame_pointer; /* Its number is CPU_NO_REGISTER if the function has none. */
    int64_t deepest;            /* The greatest offset from the stack pointer. */
} FrameSurvey;

static bool survey_frame(const Viewpoint *view, FrameSurvey *survey)
{
    const Cpu *cpu = view->binary->cpu;
    uint64_t address = view->site->address;
    CfiFunction function;
    *survey =
        (FrameSurvey){.here.number = CPU_NO_REGISTER, .by_frame_pointer.number = CPU_NO_REGISTER};
    if (!cpu || !inspector_find_frames(view->inspector, address, &function))
        return false;
    CfiProgram program;
    cfi_program_init(&program, cpu, &function);
    while (cfi_program_next(&program)) {
        FrameRule rule = rule_of(&program.row);
        if (address >= program.start && address < program.end)
            survey->here = rule;
        if (rule.number == cpu->frame_register)
            survey->by_frame_pointer = rule;
        else if (rule.number == cpu->stack_register)
            survey->deepest = MAX(survey->deepest, rule.offset);
    }
    return survey->here.number != CPU_NO_REGISTER;
}

static Operand apply_rule(FrameRule rule)
{
    Operand address = operand_register(rule.number, rule.offset);
    if (rule.is_indirect)
        operand_load(&address);
    return address;
}

/* The offset from the stack pointer in a function that has no frame. */
static int64_t bare_offset(const Cpu *cpu)
{
    return cpu->link_register == CPU_NO_REGISTER ? cpu->word_size : 0;
}

bool viewpoint_frame_address(const Viewpoint *view, Operand *address)
{
    const Cpu *cpu = view->binary->cpu;
    FrameSurvey survey;
    if (cpu && view->site->address == view->entry)
        *address = operand_register(cpu->stack_register, bare_offset(cpu));
    else if (survey_frame(view, &survey))
        *address = apply_rule(survey.here);
    else
        return false;
    return true;
}

bool viewpoint_body_register(const Viewpoint *view, unsigned number, Operand *value)
{
    const Cpu *cpu = view->binary->cpu;
    FrameSurvey survey;
    *value = operand_register(number, 0);
    if (!cpu || (number != cpu->stack_register && number != cpu->frame_register))
        return true;
    if (!survey_frame(view, &survey))
        return view->site->address != view->entry;
    FrameRule framed = survey.by_frame_pointer;
    bool has_frame_pointer = framed.number != CPU_NO_REGISTER;
    if (survey.here.number == cpu->frame_register)
        return true;
    if (number == cpu->stack_register)
        return !has_frame_pointer &&
               (survey.here.offset > bare_offset(cpu) || survey.here.offset == survey.deepest);
    if (has_frame_pointer) {
        *value = apply_rule(survey.here);
        operand_add(value, -(uint64_t)framed.offset);
    }
    return !framed.is_indirect;
}

bool viewpoint_in_prologue(const Viewpoint *view)
{
    uint64_t address = view->site->address;
    if (address <= view->entry || !view->home)
        return address == view->entry;
    /* The body starts with the function's second statement. */
    const GArray *rows = line_table_rows(unit_lines(view->home));
    for (guint i = line_rows_search(rows, view->entry + 1); i < rows->len; i++) {
        const LineRow *row = &g_array_index(rows, LineRow, i);
        if (row->is_statement)
            return address < row->address;
    }
    return false;
}
