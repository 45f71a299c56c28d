#include "probe/types.h"

bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Die found;
    if (!die_follow(die, DW_AT_type, &found) || dwarf_peel_type(&found, type) != 0)
        return false;
    if (die_follow(type, DW_AT_signature, &found))
        *type = found;
    return true;
}

bool type_is_record(Dwarf_Die *type)
{
    int tag = dwarf_tag(type);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

bool type_is_reference(Dwarf_Die *type)
{
    int tag = dwarf_tag(type);
    return tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
}

bool type_is_pointer(Dwarf_Die *type)
{
    return dwarf_tag(type) == DW_TAG_pointer_type || type_is_reference(type);
}

unsigned type_encoding(Dwarf_Die *type)
{
    Dwarf_Die integer;
    if (dwarf_tag(type) != DW_TAG_enumeration_type)
        return (unsigned)die_number(type, DW_AT_encoding, 0);
    return (unsigned)die_number(type_of(type, &integer) ? &integer : type, DW_AT_encoding,
                                DW_ATE_signed);
}

uint64_t type_size(Dwarf_Die *type)
{
    Dwarf_Word size;
    return dwarf_aggregate_size(type, &size) == 0 ? size : 0;
}

static const char *keyword_of(int tag)
{
    return tag == DW_TAG_structure_type     ? "struct "
           : tag == DW_TAG_union_type       ? "union "
           : tag == DW_TAG_enumeration_type ? "enum "
                                            : "";
}

char *type_spell(Dwarf_Die *die)
{
    GString *text = g_string_new(NULL);
    Dwarf_Die type = *die;
    for (int depth = 0; depth < TYPE_DEPTH_LIMIT && die_follow(&type, DW_AT_type, &type); depth++) {
        die_follow(&type, DW_AT_signature, &type);
        int tag = dwarf_tag(&type);
        const char *name = dwarf_diename(&type);
        if (tag == DW_TAG_subroutine_type)
            return g_string_free(g_string_prepend(text, "(function_type)"), false);
        if (name || type_is_record(&type) || tag == DW_TAG_enumeration_type) {
            g_string_prepend(text, name ? name : "{...}");
            return g_string_free(g_string_prepend(text, keyword_of(tag)), false);
        }
        if (type_is_pointer(&type))
            g_string_prepend(text, type_is_reference(&type) ? "&" : "*");
        else if (tag == DW_TAG_array_type)
            g_string_prepend(text, "[]");
    }
    return g_string_free(g_string_prepend(text, "void"), false);
}

/* False if it takes a computation, as that of a virtual base class does. */
static bool read_byte_offset(Dwarf_Die *member, uint64_t *offset)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    *offset = 0;
    if (!dwarf_attr(member, DW_AT_data_member_location, &attribute))
        return true;
    /* libdw presents a constant as this operation too. */
    if (dwarf_getlocation(&attribute, &operations, &count) != 0 || count != 1 ||
        operations[0].atom != DW_OP_plus_uconst)
        return dwarf_formudata(&attribute, offset) == 0;
    *offset = operations[0].number;
    return true;
}

bool member_read(Dwarf_Die *child, Member *member)
{
    int tag = dwarf_tag(child);
    if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
        dwarf_hasattr(child, DW_AT_declaration))
        return false;
    uint64_t bytes;
    *member = (Member){.die = *child, .bits = die_number(child, DW_AT_bit_size, 0)};
    member->is_virtual = !read_byte_offset(child, &bytes);
    member->bit_offset = bytes * 8 + die_number(child, DW_AT_data_bit_offset, 0);
    Dwarf_Die type;
    if (dwarf_hasattr(child, DW_AT_bit_offset) && type_of(child, &type)) {
        /* The older style counts from the top bit of a unit of storage, and may be negative. */
        uint64_t unit = die_number(child, DW_AT_byte_size, type_size(&type));
        member->bit_offset += unit * 8 - die_number(child, DW_AT_bit_offset, 0) - member->bits;
    }
    return true;
}

Dimension type_dimension(Dwarf_Die *array, unsigned index)
{
    Dwarf_Die element;
    Dimension dimension = {.stride = type_of(array, &element) ? type_size(&element) : 0,
                           .is_last = true};
    unsigned position = 0;
    FOREACH_CHILD(range, array) {
        if (dwarf_tag(&range) != DW_TAG_subrange_type)
            continue;
        uint64_t count =
            die_number(&range, DW_AT_count, die_number(&range, DW_AT_upper_bound, UINT64_MAX) + 1);
        if (position == index)
            dimension.count = count;
        if (position++ > index) {
            dimension.stride *= count;
            dimension.is_last = false;
        }
    }
    return dimension;
}

static bool have_same_outline(Dwarf_Die *one, Dwarf_Die *other)
{
    if (dwarf_tag(one) != dwarf_tag(other) || type_encoding(one) != type_encoding(other))
        return false;
    if (dwarf_hasattr(one, DW_AT_declaration) || dwarf_hasattr(other, DW_AT_declaration))
        return g_strcmp0(dwarf_diename(one), dwarf_diename(other)) == 0;
    return type_size(one) == type_size(other);
}

/* Moves on to the first member from `child` on. `status` is what libdw said on giving `child`. */
static bool seek_member(Dwarf_Die *child, int status, Member *member)
{
    while (status == 0 && !member_read(child, member))
        status = dwarf_siblingof(child, child);
    return status == 0;
}

static bool have_same_place(const Member *one, const Member *other)
{
    return one->bit_offset == other->bit_offset && one->bits == other->bits;
}

static bool have_same_members(Dwarf_Die *one, Dwarf_Die *other)
{
    if (dwarf_hasattr(one, DW_AT_declaration) || dwarf_hasattr(other, DW_AT_declaration))
        return true;
    Dwarf_Die left;
    Dwarf_Die right;
    Member a;
    Member b;
    bool has_left = seek_member(&left, dwarf_child(one, &left), &a);
    bool has_right = seek_member(&right, dwarf_child(other, &right), &b);
    while (has_left && has_right && have_same_place(&a, &b) &&
           g_strcmp0(dwarf_diename(&left), dwarf_diename(&right)) == 0) {
        has_left = seek_member(&left, dwarf_siblingof(&left, &left), &a);
        has_right = seek_member(&right, dwarf_siblingof(&right, &right), &b);
    }
    return !has_left && !has_right;
}

bool members_agree(const Member *one, const Member *other)
{
    if (!have_same_place(one, other))
        return false;
    Dwarf_Die left = one->die;
    Dwarf_Die right = other->die;
    /* void agrees with anything. */
    for (int depth = 0;
         depth < TYPE_DEPTH_LIMIT && type_of(&left, &left) && type_of(&right, &right); depth++) {
        if (!have_same_outline(&left, &right))
            return false;
        if (type_is_record(&left))
            return have_same_members(&left, &right);
    }
    return true;
}
