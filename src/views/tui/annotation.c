#include "views/tui/annotation.h"

#include "views/tui/interface.h"

enum {
    SIDEWAYS_STEP = 8,
};

typedef struct {
    Window window;
    ListingStyle style;
    Object *file;
    const char *pattern; /* These two are interned. */
    const char *path;    /* Of the object that is meant; NULL for any. */
    bool is_by_offset;   /* One real function is meant, and not a pattern. */
    uint64_t offset;
    uint32_t chosen; /* Among the routines. */
    int shift;       /* Columns scrolled off to the left. */
    GArray *jumps;   /* Of uint32_t: the rows from which jumps were followed. */

    Selections selections;
    GPtrArray *routines;
    Listing *listing; /* NULL if the code cannot be had. */
    ListingLayout *layout;
    GPtrArray *notes; /* The first rows: notices, folded to the screen's width. */
} Annotation;

static const WindowType annotation_type;

Window *annotation_window_new(const char *pattern, Object *file, const ListingStyle *style)
{
    Annotation *annotation = g_new(Annotation, 1);
    *annotation = (Annotation){{&annotation_type},
                               *style,
                               file,
                               g_intern_string(pattern),
                               .jumps = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    annotation->style.unicode = true;
    return &annotation->window;
}

static Window *aim(Window *window, const Object *object, const Symbol *symbol)
{
    Annotation *annotation = (Annotation *)window;
    annotation->path = g_intern_string(object ? object_key(object)->path : "");
    annotation->is_by_offset = symbol != NULL;
    annotation->offset = symbol ? symbol->offset : 0;
    return window;
}

Window *annotation_window_of(const Function *function)
{
    return aim(annotation_window_new(function->name, NULL, &(ListingStyle){0}), function->object,
               function->symbol);
}

static bool is_meant(const Annotation *annotation, const Object *object)
{
    return object && (!annotation->path || g_str_equal(object_key(object)->path, annotation->path));
}

static GPtrArray *find_routines(const Annotation *annotation, const Catalog *catalog)
{
    Object *object = annotation->file;
    for (PlaceId id = 0; annotation->is_by_offset && !object && id < catalog->place_count; id++) {
        if (is_meant(annotation, catalog->places[id].function->object))
            object = catalog->places[id].function->object;
    }
    const Symbol *symbol =
        annotation->is_by_offset && object ? object_find_symbol(object, annotation->offset) : NULL;
    if (symbol)
        return routines_of_symbol(&annotation->selections, object, symbol);
    if (annotation->file)
        return routines_in_object(annotation->file, annotation->pattern);
    GPtrArray *routines = routines_sampled(&annotation->selections, annotation->pattern);
    for (guint i = routines->len; i-- > 0;) {
        if (!is_meant(annotation, ((Routine *)routines->pdata[i])->object))
            g_ptr_array_remove_index(routines, i);
    }
    return routines;
}

/* NULL for a note. */
static const ListingRow *row_at(const Annotation *annotation, uint32_t row)
{
    return row < annotation->notes->len
               ? NULL
               : listing_layout_row(annotation->layout, row - annotation->notes->len);
}

/* An instruction's total, which for a call has the callee's. Lines count where they are alone. */
static uint64_t heat(const Annotation *annotation, uint32_t row)
{
    const ListingRow *shown = row_at(annotation, row);
    const ListingCosts *costs = shown ? listing_row_costs(shown) : NULL;
    if (!costs || !annotation->selections.count ||
        (shown->kind == ROW_LINE && annotation->style.mode != LISTING_SOURCE))
        return 0;
    return shown->kind == ROW_LINE && costs->self->period ? costs->self->period + 1
                                                          : costs->total->period;
}

static bool is_hotter(const Annotation *annotation, uint32_t a, uint32_t b)
{
    uint64_t first = heat(annotation, a);
    uint64_t second = heat(annotation, b);
    return first != second ? first > second : a < b;
}

/* To the next row in order of heat, or with a `step` of -1 the one before; round the end. With 0,
 * to the hottest. */
static bool go_to_hot(Annotation *annotation, int step)
{
    Window *window = &annotation->window;
    uint32_t next = UINT32_MAX;
    uint32_t first = UINT32_MAX;
    for (uint32_t row = 0; row < window->row_count; row++) {
        if (!heat(annotation, row))
            continue;
        if (first == UINT32_MAX || is_hotter(annotation, row, first) == (step >= 0))
            first = row;
        if (step && row != window->cursor &&
            is_hotter(annotation, window->cursor, row) == (step > 0) &&
            (next == UINT32_MAX || is_hotter(annotation, row, next) == (step > 0)))
            next = row;
    }
    if (first != UINT32_MAX)
        window->cursor = next == UINT32_MAX ? first : next;
    return first != UINT32_MAX;
}

static void add_note(Annotation *annotation, const char *text)
{
    size_t width = (size_t)MAX(annotation->window.scene->width - 2, SIDEWAYS_STEP);
    while (*text) {
        size_t length = strnlen(text, width);
        const char *space = text[length] ? memrchr(text, ' ', length) : NULL;
        length = space && space > text ? (size_t)(space - text) : length;
        g_ptr_array_add(annotation->notes, g_strndup(text, length));
        text += length + (text[length] == ' ');
    }
}

static void lay_out(Annotation *annotation)
{
    g_clear_pointer(&annotation->layout, listing_layout_free);
    if (annotation->listing)
        annotation->layout = listing_layout_new(annotation->listing, &annotation->style);
    annotation->window.row_count =
        annotation->notes->len + (annotation->layout ? annotation->layout->rows->len : 0);
}

static void open_routine(Annotation *annotation)
{
    Window *window = &annotation->window;
    const GPtrArray *routines = annotation->routines;
    g_clear_pointer(&annotation->listing, listing_free);
    g_ptr_array_set_size(annotation->notes, 0);
    annotation->chosen %= routines->len;
    const Routine *routine = routines->pdata[annotation->chosen];
    g_autoptr(GError) error = NULL;
    annotation->listing =
        listing_new(&annotation->selections, routine, annotation->style.syntax, &error);
    for (guint i = 0; annotation->listing && i < annotation->listing->notices->len; i++)
        add_note(annotation, annotation->listing->notices->pdata[i]);
    if (error)
        add_note(annotation, error->message);
    g_autofree char *title = routine_title(routine);
    g_free(window->title);
    window->title = routines->len > 1 ? g_strdup_printf("%s (%u of %u)", title,
                                                        annotation->chosen + 1, routines->len)
                                      : g_steal_pointer(&title);
    lay_out(annotation);
    if (!window->is_placed && !go_to_hot(annotation, 0))
        window->cursor = 0;
}

static void load(Window *window, const Scene *scene)
{
    Annotation *annotation = (Annotation *)window;
    annotation->notes = g_ptr_array_new_with_free_func(g_free);
    routines_select(&annotation->selections, scene->catalog, &scene->question.query.lens,
                    &scene->question.measures);
    if (annotation->selections.count) {
        window->kept = annotation->selections.selections[0]->kept;
        window->whole = annotation->selections.selections[0]->whole;
    }
    annotation->routines = annotation->file || scene->catalog
                               ? find_routines(annotation, scene->catalog)
                               : g_ptr_array_new();
    window->excuse = "No function with a name has samples here, so there is no code to show.";
    if (annotation->routines->len)
        open_routine(annotation);
}

static void unload(Window *window)
{
    Annotation *annotation = (Annotation *)window;
    g_clear_pointer(&annotation->layout, listing_layout_free);
    g_clear_pointer(&annotation->listing, listing_free);
    g_ptr_array_unref(annotation->routines);
    g_ptr_array_unref(annotation->notes);
    selections_clear(&annotation->selections);
}

static void annotation_free(Window *window)
{
    g_array_unref(((Annotation *)window)->jumps);
    g_free(window);
}

static void write_piece(void *pen, Tone tone, const char *text)
{
    static const Ink inks[] = {
        [TONE_PLAIN] = INK_PLAIN,   [TONE_FAINT] = INK_DIM, [TONE_SOURCE] = INK_BOLD,
        [TONE_ACCENT] = INK_ACCENT, [TONE_WARM] = INK_WARM, [TONE_HOT] = INK_HOT};
    pen_text(pen, inks[tone], text);
}

static void write_heading(void *pen, Tone tone, const char *text)
{
    pen_text(pen, INK_HEADING, text);
}

static void draw_heading(Window *window, Pen *pen)
{
    const Annotation *annotation = (Annotation *)window;
    pen->x -= annotation->shift;
    if (annotation->layout)
        listing_paint_heading(annotation->layout, write_heading, pen);
    pen_pad(pen, INK_HEADING, pen->width);
}

static const ListingInstruction *current_instruction(const Annotation *annotation)
{
    const ListingRow *row = row_at(annotation, annotation->window.cursor);
    return row && row->kind == ROW_INSTRUCTION ? row->instruction : NULL;
}

static uint32_t row_of(const Annotation *annotation, const ListingInstruction *instruction)
{
    return annotation->layout->instruction_rows[instruction - annotation->listing->instructions];
}

static void draw_row(Window *window, uint32_t row, Pen *pen)
{
    const Annotation *annotation = (Annotation *)window;
    if (row < annotation->notes->len) {
        pen_format(pen, INK_WARNING, " %s", (char *)annotation->notes->pdata[row]);
        return;
    }
    const ListingInstruction *current = current_instruction(annotation);
    uint32_t marked = current ? row_of(annotation, current->target ?: current) : UINT32_MAX;
    pen->x -= annotation->shift;
    listing_paint_row(annotation->layout, row - annotation->notes->len, marked, write_piece, pen);
}

static void gather_piece(void *line, Tone tone, const char *text)
{
    g_string_append(line, text);
}

static bool matches(Window *window, uint32_t row, const char *sought)
{
    const Annotation *annotation = (Annotation *)window;
    g_autoptr(GString) line = g_string_new(NULL);
    if (row_at(annotation, row))
        listing_paint_row(annotation->layout, row - annotation->notes->len, UINT32_MAX,
                          gather_piece, line);
    return text_find(line->str, sought) != NULL;
}

/* The cursor stays on its instruction if that is still shown, and else goes to its line. */
static void switch_mode(Annotation *annotation, ListingMode mode)
{
    const ListingRow *row = row_at(annotation, annotation->window.cursor);
    ListingRow was = row ? *row : (ListingRow){0};
    annotation->style.mode = annotation->style.mode == mode ? LISTING_BOTH : mode;
    g_array_set_size(annotation->jumps, 0);
    lay_out(annotation);
    uint32_t found = 0;
    for (uint32_t i = annotation->window.row_count; i-- > annotation->notes->len;) {
        row = row_at(annotation, i);
        if (listing_row_costs(row) && was.line && row->line == was.line)
            found = i;
    }
    if (was.instruction && annotation->style.mode != LISTING_SOURCE)
        found = annotation->notes->len + row_of(annotation, was.instruction);
    window_go_to(&annotation->window, found);
}

static void follow(Annotation *annotation, Interface *interface)
{
    const ListingInstruction *current = current_instruction(annotation);
    if (current && current->target) {
        g_array_append_val(annotation->jumps, annotation->window.cursor);
        window_go_to(&annotation->window,
                     annotation->notes->len + row_of(annotation, current->target));
    } else if (current && current->code.target_symbol) {
        Window *callee = annotation_window_new(current->code.target_symbol->name, annotation->file,
                                               &annotation->style);
        interface_open(interface, aim(callee, annotation->listing->routine->object,
                                      current->code.target_symbol));
    } else {
        interface_say(interface, "Enter follows a jump or a call whose target is known.");
    }
}

static bool come_back(Annotation *annotation)
{
    GArray *jumps = annotation->jumps;
    if (jumps->len == 0)
        return false;
    window_go_to(&annotation->window, g_array_index(jumps, uint32_t, jumps->len - 1));
    g_array_set_size(jumps, jumps->len - 1);
    return true;
}

static bool *switch_of(ListingStyle *style, int key)
{
    bool *const switches[] = {&style->without_arrows, &style->as_offsets,   &style->with_places,
                              &style->with_bytes,     &style->local_shares, &style->with_amounts};
    static const char keys[] = "jolOpT";
    const char *found = key > 0 && key < 0x80 ? strchr(keys, key) : NULL;
    return found ? switches[found - keys] : NULL;
}

static bool press(Window *window, Interface *interface, int key)
{
    Annotation *annotation = (Annotation *)window;
    bool *flag = switch_of(&annotation->style, key);
    if (window->row_count == 0)
        return false;
    if (flag) {
        *flag = !*flag;
        lay_out(annotation);
    } else if (key == 's' || key == 'S') {
        switch_mode(annotation, key == 's' ? LISTING_ASSEMBLY : LISTING_SOURCE);
    } else if (key == PRESS_ENTER || key == PRESS_RIGHT) {
        follow(annotation, interface);
    } else if (key == 'H' || key == PRESS_TAB || key == PRESS_BACK_TAB) {
        window->is_placed = true;
        if (!go_to_hot(annotation, (key == PRESS_TAB) - (key == PRESS_BACK_TAB)))
            interface_say(interface, "Nothing here has samples.");
    } else if (key == ']' || key == '[') {
        annotation->chosen += key == ']' ? 1 : annotation->routines->len - 1;
        window->is_placed = false;
        g_array_set_size(annotation->jumps, 0);
        open_routine(annotation);
    } else if (key == '.' || key == ',') {
        annotation->shift = MAX(annotation->shift + (key == '.' ? 1 : -1) * SIDEWAYS_STEP, 0);
    } else {
        return (key == PRESS_LEFT || key == PRESS_BACKSPACE) && come_back(annotation);
    }
    return true;
}

/* So that the callers can be asked for. */
static Topic topic(Window *window, uint32_t row)
{
    const Annotation *annotation = (Annotation *)window;
    const Routine *routine = annotation->routines->pdata[annotation->chosen];
    if (routine->frames->len == 0)
        return (Topic){0};
    const Catalog *catalog = window->scene->catalog;
    const Place *place =
        &catalog->places[catalog->frames[g_array_index(routine->frames, FrameId, 0)].self];
    return (Topic){.function = place->function, .place = place};
}

static const KeyHelp keys[] = {
    {"Enter", "Follow a jump or a call", "follow"},
    {"←", "Come back from it"},
    {"Tab", "Go to the next hottest line; Shift-Tab goes back", "next hot"},
    {"H", "Go to the hottest line"},
    {"s", "Hide or show the source", "source"},
    {"S", "Hide or show the assembly", "assembly"},
    {"] [", "Show the next or the previous function that matches"},
    {". ,", "Scroll right or left"},
    {"j", "Hide or show the jump arrows"},
    {"o", "Show offsets in the function, or addresses"},
    {"O", "Show the bytes of each instruction"},
    {"l", "Show the file and line of each instruction"},
    {"p", "Give shares of this function, or of the whole"},
    {"T", "Show amounts beside the shares"},
    {0},
};

static const WindowType annotation_type = {
    .name = "Annotation",
    .keys = keys,
    .works_without_samples = true,
    .follows_size = true,
    .load = load,
    .unload = unload,
    .free = annotation_free,
    .draw_heading = draw_heading,
    .draw_row = draw_row,
    .topic = topic,
    .matches = matches,
    .press = press,
};
