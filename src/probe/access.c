#include "probe/access.h"

#include "base/error.h"
#include "probe/location.h"
#include "probe/types.h"

#include <inttypes.h>

static const struct {
    const char *text;
    bool depends_on_line;
} refusals[] = {
    [PIECE_IMPLICIT] = {"is optimised out here, though what it points to may not be", true},
    [PIECE_ABSENT] = {"is optimised out here", true},
    [PIECE_COMPUTED] = {"is optimised out here, into a computation that the kernel cannot do",
                        true},
    [PIECE_VECTOR] = {"is in a vector or floating-point register, which the kernel cannot fetch",
                      true},
    [PIECE_THREAD_LOCAL] = {"is thread-local, and the kernel cannot fetch the thread pointer"},
    [PIECE_PER_CPU] = {"is a per-CPU variable, which a probe cannot fetch"},
    [PIECE_UNSET] = {"has no value yet, since the function's prologue has not run", true},
    [PIECE_NO_FRAME] = {"is in a stack frame that cannot be found from here", true},
    [PIECE_RETURNED] = {"is gone once the function has returned; fetch it at the entry"},
    [PIECE_ELSEWHERE] = {"is declared here, but defined in another program or module"},
    [PIECE_UNKNOWN_CONVENTION] = {"is passed in a way that neither DWARF nor the calling "
                                  "convention tells",
                                  true},
};

bool access_refuse(const Access *access, PieceKind reason, GError **error)
{
    if (!error)
        return false;
    Dwarf_Die variable = access->variable;
    const Site *site = access->view->site;
    if (!variable.addr || !refusals[reason].depends_on_line)
        return error_set(error, "'%s' %s", access->text, refusals[reason].text);
    Storage whole = location_find(access->view, &variable);
    if (storage_is_reachable(&whole, &variable))
        return error_set(error, "'%s' %s", access->text, refusals[reason].text);
    g_autofree char *lines = location_lines(access->view, &variable);
    if (!lines)
        return error_set(error,
                         "'%s' %s, and can be had on no line of %s; build with less optimisation",
                         access->text, refusals[reason].text, site->function);
    g_autofree char *file = g_path_get_basename(site->file);
    return error_set(error, "'%s' %s; it can be had on line%s %s of %s", access->text,
                     refusals[reason].text, strpbrk(lines, ",-") ? "s" : "", lines, file);
}

static Piece find_piece(const Access *access, uint64_t bits, uint64_t *shift)
{
    const Storage *storage = &access->storage;
    *shift = access->bit_offset;
    for (unsigned i = 0; i < storage->count; i++) {
        Piece piece = storage->pieces[i];
        if (piece.bits && *shift >= piece.bits) {
            *shift -= piece.bits;
            continue;
        }
        if (piece.kind <= PIECE_VALUE && piece.bits && *shift + bits > piece.bits)
            piece.kind = PIECE_COMPUTED;
        if (piece.kind == PIECE_VALUE && *shift + bits > 64)
            piece.kind = PIECE_COMPUTED;
        if (piece.kind == PIECE_MEMORY) {
            operand_add(&piece.operand, *shift / 8);
            *shift %= 8;
        }
        return piece;
    }
    return (Piece){.kind = PIECE_ABSENT};
}

bool access_locate(const Access *access, uint64_t bits, Piece *piece, uint64_t *shift,
                   GError **error)
{
    *piece = find_piece(access, bits, shift);
    return piece->kind <= PIECE_VALUE || access_refuse(access, piece->kind, error);
}

bool access_follow(Access *access, GError **error)
{
    uint64_t shift;
    Piece piece = find_piece(access, (uint64_t)access->view->binary->cpu->word_size * 8, &shift);
    if (piece.kind == PIECE_IMPLICIT) {
        access->storage = location_find(access->view, &piece.target);
        access->bit_offset = (uint64_t)piece.operand.addend * 8;
        return true;
    }
    if (piece.kind > PIECE_VALUE || shift)
        return access_refuse(access, piece.kind > PIECE_VALUE ? piece.kind : PIECE_COMPUTED, error);
    if (piece.kind == PIECE_MEMORY && !operand_load(&piece.operand))
        return error_set(error, "'%s' follows more than the %d pointers that the kernel will",
                         access->text, OPERAND_LOAD_LIMIT);
    access->storage = storage_whole(PIECE_MEMORY, piece.operand);
    access->bit_offset = 0;
    return true;
}

bool access_take_type(Access *access, Dwarf_Die *typed, GError **error)
{
    Dwarf_Die type;
    access->dimension = 0;
    if (!type_of(typed, &type))
        return error_set(error, "'%s' has no type to go by, since it leads to void", access->text);
    access->type = type;
    if (!type_is_reference(&type))
        return true;
    if (!access_follow(access, error))
        return false;
    return type_of(&type, &access->type) ||
           error_set(error, "'%s' is a reference to nothing", access->text);
}

static void advance(Access *access, int64_t index, uint64_t stride)
{
    Piece *first = &access->storage.pieces[0];
    uint64_t bytes = (uint64_t)index * stride;
    if (access->storage.count == 1 && first->kind == PIECE_MEMORY && !first->bits)
        operand_add(&first->operand, bytes);
    else
        access->bit_offset += bytes * 8;
}

static bool index_array(Access *access, int64_t index, GError **error)
{
    Dimension dimension = type_dimension(&access->type, access->dimension);
    /* An array of one often stands for a longer one at the end of a struct. */
    if (index < 0 || (dimension.count > 1 && (uint64_t)index >= dimension.count))
        return error_set(error, "in '%s', index %" PRId64 " is outside an array of %" PRIu64,
                         access->text, index, dimension.count);
    if (index && !dimension.stride)
        return error_set(error, "in '%s', the size of the array's elements is not known",
                         access->text);
    advance(access, index, dimension.stride);
    access->dimension++;
    return !dimension.is_last || access_take_type(access, &access->type, error);
}

static bool step_index(Access *access, int64_t index, GError **error)
{
    if (dwarf_tag(&access->type) == DW_TAG_array_type)
        return index_array(access, index, error);
    if (!type_is_pointer(&access->type))
        return error_set(error, "in '%s', [%" PRId64 "] follows neither an array nor a pointer",
                         access->text, index);
    if (!access_follow(access, error) || !access_take_type(access, &access->type, error))
        return false;
    if (!index)
        return true;
    uint64_t stride = inspector_type_size(access->view->inspector, &access->type);
    advance(access, index, stride);
    return stride ||
           error_set(error, "in '%s', the size of what is pointed to is not known", access->text);
}

static bool step_member(Access *access, const char *name, GError **error)
{
    if (type_is_pointer(&access->type))
        return error_set(error, "in '%s', '.%s' follows a pointer; write '->%s'", access->text,
                         name, name);
    if (!type_is_record(&access->type))
        return error_set(error, "in '%s', '%s' follows something that has no members", access->text,
                         name);
    const char *record = dwarf_diename(&access->type);
    if (!inspector_has_definition(access->view->inspector, &access->type))
        return error_set(error, "in '%s', the debug information declares %s but never defines it",
                         access->text, record ? record : "the type");
    g_auto(Nearest) nearest = {.wanted = name};
    Member member;
    if (!inspector_find_member(access->view->inspector, &access->type, &nearest, &member))
        return error_set(error, "in '%s', %s has no member '%s'%s%s%s", access->text,
                         record ? record : "the type", name,
                         nearest.best ? "; the nearest is '" : "", nearest.best ? nearest.best : "",
                         nearest.best ? "'" : "");
    if (member.is_disputed)
        return error_set(
            error,
            "in '%s', this file only declares %s, and others define it in different ways; "
            "probe a place in the file that defines it",
            access->text, record);
    if (member.is_virtual)
        return error_set(error,
                         "in '%s', '%s' is in a virtual base class, which the kernel cannot find",
                         access->text, name);
    access->bit_offset += member.bit_offset;
    access->field_bits = member.bits;
    return access_take_type(access, &member.die, error);
}

bool access_step(Access *access, const AccessStep *step, GError **error)
{
    if (step->kind == STEP_INDEX)
        return step_index(access, step->index, error);
    /* A reference has been followed already, so either spelling suits a record. */
    bool follows = step->kind == STEP_ARROW && (type_is_pointer(&access->type) ||
                                                dwarf_tag(&access->type) == DW_TAG_array_type);
    return (!follows || step_index(access, 0, error)) && step_member(access, step->member, error);
}
