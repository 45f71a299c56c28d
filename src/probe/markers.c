#include "probe/markers.h"

#include "base/error.h"
#include "base/nearest.h"
#include "probe/operand.h"

#include <fnmatch.h>
#include <unistd.h>

enum {
    NOTE_TYPE_MARKER = 3,
    NOTE_ALIGNMENT = 4,
};

static Cursor take_padded(Cursor *notes, uint32_t size)
{
    Cursor field = cursor_slice(notes, size);
    cursor_bytes(notes, MIN(-size % NOTE_ALIGNMENT, cursor_remaining(notes)));
    return field;
}

/* A note holds where .stapsdt.base was at link time, so a later move of the file shows. */
static bool parse_marker(const ElfFile *file, Cursor note, Marker *marker)
{
    const ElfSection *base = elf_file_section(file, ".stapsdt.base");
    uint64_t address = cursor_word(&note, file->word_size);
    uint64_t linked_base = cursor_word(&note, file->word_size);
    uint64_t semaphore = cursor_word(&note, file->word_size);
    uint64_t shift = base && linked_base ? base->header.sh_addr - linked_base : 0;
    marker->address = address + shift;
    marker->semaphore_offset = semaphore ? elf_file_offset(file, semaphore + shift, 0) : 0;
    marker->provider = cursor_string(&note);
    marker->name = cursor_string(&note);
    marker->arguments = cursor_string(&note);
    /* The linker keeps the notes of code that it discards. */
    return !note.failed && address && elf_file_offset(file, marker->address, 0);
}

static int compare_markers(const void *left, const void *right)
{
    uint64_t a = ((const Marker *)left)->address;
    uint64_t b = ((const Marker *)right)->address;
    return (a > b) - (a < b);
}

static GArray *markers_list(const Binary *binary)
{
    GArray *markers = g_array_new(FALSE, FALSE, sizeof(Marker));
    const ElfFile *file = binary->file;
    if (binary->kind != BINARY_USER)
        return markers;
    Cursor notes = elf_file_contents(file, elf_file_section(file, ".note.stapsdt"));
    while (cursor_remaining(&notes)) {
        uint32_t owner_size = cursor_u32(&notes);
        uint32_t size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        Cursor owner = take_padded(&notes, owner_size);
        Cursor note = take_padded(&notes, size);
        Marker marker;
        if (type == NOTE_TYPE_MARKER && g_str_equal(cursor_string(&owner), "stapsdt") &&
            parse_marker(file, note, &marker))
            g_array_append_val(markers, marker);
    }
    g_array_sort(markers, compare_markers);
    return markers;
}

char **markers_names(const Binary *binary)
{
    g_autoptr(GArray) markers = markers_list(binary);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GPtrArray *names = g_ptr_array_new();
    for (guint i = 0; i < markers->len; i++) {
        const Marker *marker = &g_array_index(markers, Marker, i);
        char *name = g_strdup_printf("sdt_%s:%s", marker->provider, marker->name);
        if (g_hash_table_add(seen, name))
            g_ptr_array_add(names, g_strdup(name));
    }
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(names, FALSE);
}

static void explain_absence(const Binary *binary, const ProbePlace *place, GError **error)
{
    g_auto(GStrv) names = markers_names(binary);
    g_autofree char *wanted = g_strdup_printf("sdt_%s:%s", place->provider, place->function);
    g_auto(Nearest) nearest = {.wanted = wanted};
    for (char **name = names; *name; name++)
        nearest_offer(&nearest, *name, *name);
    if (binary->kind != BINARY_USER)
        error_format(error, 0, "only programs and libraries have SDT markers; name one with -x");
    else if (!nearest.best)
        error_format(error, 0, "%s has no SDT markers", binary->path);
    else
        error_format(error, 0, "%s has no marker %s; did you mean %s?", binary->path, wanted,
                     nearest.best);
}

GArray *markers_find(const Binary *binary, const ProbePlace *place, GError **error)
{
    g_autoptr(GArray) markers = markers_list(binary);
    guint kept = 0;
    for (guint i = 0; i < markers->len; i++) {
        Marker marker = g_array_index(markers, Marker, i);
        if (!fnmatch(place->provider, marker.provider, 0) &&
            !fnmatch(place->function, marker.name, 0))
            g_array_index(markers, Marker, kept++) = marker;
    }
    if (kept)
        return g_array_set_size(g_steal_pointer(&markers), kept);
    explain_absence(binary, place, error);
    return NULL;
}

bool marker_semaphore_is_shadowed(const Binary *binary, const Marker *marker)
{
    uint64_t offset = marker->semaphore_offset;
    for (size_t i = 0; offset && i < binary->file->segment_count; i++) {
        const GElf_Phdr *segment = &binary->file->segments[i];
        uint64_t end = segment->p_offset + segment->p_filesz;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) && end <= offset &&
            end > offset - offset % (uint64_t)getpagesize())
            return true;
    }
    return false;
}

Site marker_site(Binary *binary, const Marker *marker)
{
    Site site = site_at(binary, marker->address);
    site.marker_arguments = marker->arguments;
    site.semaphore_offset = marker->semaphore_offset;
    return site;
}

/* Spaces part the operands, except within brackets and after a comma. */
static char **split_operands(const Site *site)
{
    g_autofree char *text = g_strstrip(g_strdup(site->marker_arguments));
    return g_regex_split_simple("(?<![, ]) +(?![^\\[]*\\])", text, G_REGEX_RAW, 0);
}

unsigned marker_value_count(const Site *site)
{
    g_auto(GStrv) operands = split_operands(site);
    return g_strv_length(operands);
}

unsigned marker_value_number(const ProbeArgument *argument)
{
    const char *name = argument->base + (*argument->base == '$');
    guint64 number = 0;
    if (g_str_has_prefix(name, "arg") && !argument->steps->len)
        g_ascii_string_to_unsigned(name + strlen("arg"), 10, 1, PROBE_ARGUMENT_LIMIT, &number,
                                   NULL);
    return (unsigned)number;
}

ProbeArgument *marker_value(Binary *binary, const Site *site, unsigned number,
                            const ProbeArgument *asked, GError **error)
{
    g_auto(GStrv) operands = split_operands(site);
    if (number > g_strv_length(operands)) {
        error_format(error, 0, "the marker has no arg%u: it has %u values", number,
                     g_strv_length(operands));
        return NULL;
    }
    g_autofree char *type = NULL;
    g_autofree char *fetch =
        operand_translate(binary, site->address, operands[number - 1], &type, error);
    if (!fetch) {
        g_prefix_error(error, "arg%u: ", number);
        return NULL;
    }
    ProbeArgument *value = probe_argument_new();
    value->kind = ARGUMENT_RAW;
    value->name = asked && asked->name ? g_strdup(asked->name) : g_strdup_printf("arg%u", number);
    value->cast = g_strdup(asked && asked->cast ? asked->cast : type);
    /* The value is the string's address. */
    value->base = g_strdup_printf(strstr(value->cast, "string") ? "+0(%s)" : "%s", fetch);
    value->text = g_strdup(value->base);
    return value;
}
