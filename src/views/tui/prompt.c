#include "views/tui/prompt.h"

#include "views/output.h"

struct Prompt {
    Request request;
    GString *text; /* Valid UTF-8. */
    size_t point;  /* The offset of the text cursor. */
    GError *mistake;
};

Prompt *prompt_new(const Request *request, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text ? text : "", -1);
    Prompt *prompt = g_new0(Prompt, 1);
    *prompt = (Prompt){*request, g_string_new(valid), strlen(valid)};
    return prompt;
}

void prompt_free(Prompt *prompt)
{
    g_string_free(prompt->text, TRUE);
    g_clear_error(&prompt->mistake);
    g_free(prompt);
}

static void erase_to(Prompt *prompt, size_t offset)
{
    size_t start = MIN(prompt->point, offset);
    g_string_erase(prompt->text, (gssize)start, (gssize)(MAX(prompt->point, offset) - start));
    prompt->point = start;
}

static size_t word_start(const char *text, size_t offset)
{
    while (offset && text[offset - 1] == ' ')
        offset--;
    while (offset && text[offset - 1] != ' ')
        offset--;
    return offset;
}

static void edit(Prompt *prompt, int key)
{
    const char *text = prompt->text->str;
    const char *point = text + prompt->point;
    size_t before = prompt->point ? (size_t)(g_utf8_prev_char(point) - text) : 0;
    size_t after = *point ? (size_t)(g_utf8_next_char(point) - text) : prompt->point;
    size_t end = prompt->text->len;
    const struct {
        int key;
        bool erases;
        size_t offset;
    } motions[] = {
        {PRESS_LEFT, false, before},
        {PRESS_RIGHT, false, after},
        {PRESS_HOME, false, 0},
        {PRESS_END, false, end},
        {PRESS_CONTROL('A'), false, 0},
        {PRESS_CONTROL('E'), false, end},
        {PRESS_BACKSPACE, true, before},
        {PRESS_DELETE, true, after},
        {PRESS_CONTROL('U'), true, 0},
        {PRESS_CONTROL('W'), true, word_start(text, prompt->point)},
        {PRESS_CONTROL('K'), true, end},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(motions); i++) {
        if (key == motions[i].key && motions[i].erases)
            erase_to(prompt, motions[i].offset);
        else if (key == motions[i].key)
            prompt->point = motions[i].offset;
    }
    if (key < PRESS_UP && g_unichar_isprint((gunichar)key)) {
        g_string_insert_unichar(prompt->text, (gssize)prompt->point, (gunichar)key);
        prompt->point += prompt->text->len - end;
    }
}

bool prompt_press(Prompt *prompt, Interface *interface, int key)
{
    const Request *request = &prompt->request;
    g_clear_error(&prompt->mistake);
    if (key != PRESS_ENTER) {
        edit(prompt, key);
        return key == PRESS_ESCAPE;
    }
    if (request->accept(interface, prompt->text->str, request->data, &prompt->mistake))
        return true;
    if (request->has_caret)
        prompt->point = MIN((size_t)prompt->mistake->code, prompt->text->len);
    return false;
}

/* The message goes on whichever side of the caret has more room, unless it fits after it. */
static void draw_mistake(Pen *pen, const char *message, int caret)
{
    g_autofree char *shown = printable(message);
    int after = pen->width - caret - 2;
    if ((int)printable_width(shown) > after && caret > after) {
        pen_cell(pen, INK_MISTAKE, shown, caret - 1);
        pen_text(pen, INK_MISTAKE, " ^");
    } else {
        pen_pad(pen, INK_PLAIN, caret);
        pen_format(pen, INK_MISTAKE, "^ %s", shown);
    }
}

int prompt_draw(const Prompt *prompt, const Console *console, int y)
{
    g_autofree char *head = g_strndup(prompt->text->str, prompt->point);
    g_autofree char *shown = printable(head);
    int point = (int)(printable_width(prompt->request.label) + 2 + printable_width(shown));
    Pen pen = pen_at(console, y);
    pen.x = MIN(pen.width - 2 - point, 0);
    point += pen.x;
    pen_format(&pen, INK_ACCENT, " %s ", prompt->request.label);
    pen_text(&pen, INK_PLAIN, prompt->text->str);

    pen = pen_at(console, y + 1);
    if (!prompt->mistake)
        pen_format(&pen, INK_DIM, " %s", prompt->request.hint);
    else if (prompt->request.has_caret)
        draw_mistake(&pen, prompt->mistake->message, point);
    else
        pen_format(&pen, INK_MISTAKE, " %s", prompt->mistake->message);
    return point;
}
