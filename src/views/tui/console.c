#include "views/tui/console.h"

#include "base/error.h"

#define NCURSES_WIDECHAR 1

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

#define MOUSE_OFF "\033[?1006;1000l"

enum {
    ESCAPE_DELAY_MS = 25,
    FAREWELL_SIZE = 256,
    HANDLER_STACK_SIZE = 64 * 1024,
};

static const int fatal_signals[] = {
    SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,  SIGFPE, SIGUSR1,   SIGSEGV,
    SIGUSR2, SIGPIPE, SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ, SIGPROF, SIGSYS, SIGVTALRM,
};

/* These wait until the screen is between frames. */
static const int deferred_signals[] = {SIGWINCH, SIGTSTP, SIGCONT};

/* What the signal handlers need. */
static struct {
    struct termios modes;
    char farewell[FAREWELL_SIZE]; /* Undoes what curses has asked of the terminal. */
    size_t farewell_size;
    int deferred[2]; /* A pipe of signal numbers. */
    struct sigaction actions[NSIG];
    char stack[HANDLER_STACK_SIZE]; /* The crash may be an overflow of the usual one. */
    stack_t usual_stack;
} found;

/* While the process is suspended, the terminal is another's. */
static void restore_and_raise(int number)
{
    pid_t owner = tcgetpgrp(STDIN_FILENO);
    if (owner < 0 || owner == getpgrp()) {
        ssize_t written G_GNUC_UNUSED = write(STDOUT_FILENO, found.farewell, found.farewell_size);
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &found.modes);
    }
    sigaction(number, &found.actions[number], NULL);
    raise(number);
}

static void defer(int number)
{
    int saved = errno;
    ssize_t written G_GNUC_UNUSED = write(found.deferred[1], &(char){(char)number}, 1);
    errno = saved;
}

/* Curses sets handlers of its own only where there are none, so this comes first. */
static void handle(const int *numbers, size_t count, void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < count; i++) {
        sigaction(numbers[i], NULL, &found.actions[numbers[i]]);
        if (found.actions[numbers[i]].sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

static void release_signals(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++)
        sigaction(fatal_signals[i], &found.actions[fatal_signals[i]], NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(deferred_signals); i++)
        sigaction(deferred_signals[i], &found.actions[deferred_signals[i]], NULL);
    sigaltstack(&found.usual_stack, NULL);
    close(found.deferred[0]);
    close(found.deferred[1]);
}

static int add_to_farewell(int byte)
{
    if (found.farewell_size < FAREWELL_SIZE)
        found.farewell[found.farewell_size++] = (char)byte;
    return byte;
}

static void compose_farewell(void)
{
    const char *parts[] = {key_mouse ? MOUSE_OFF : NULL, exit_attribute_mode, cursor_normal,
                           keypad_local, exit_ca_mode};
    found.farewell_size = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (parts[i])
            tputs(parts[i], 1, add_to_farewell);
    }
}

bool console_check(GError **error)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return error_set(error, "the interface needs a terminal as its input and output; use "
                                "--stdio to print");
    int status;
    bool is_known = setupterm(NULL, STDOUT_FILENO, &status) == OK;
    bool can_draw = is_known && cursor_address;
    if (is_known)
        del_curterm(cur_term);
    const char *name = g_getenv("TERM");
    return can_draw || error_set(error,
                                 "the interface cannot draw on a terminal of type '%s'; set TERM, "
                                 "or use --stdio to print",
                                 name ? name : "");
}

bool console_open(Console *console, bool colour, GError **error)
{
    if (!console_check(error))
        return false;
    if (tcgetattr(STDIN_FILENO, &found.modes) != 0 ||
        pipe2(found.deferred, O_CLOEXEC | O_NONBLOCK) != 0)
        return error_set(error, "cannot set up the terminal: %s", g_strerror(errno));
    sigaltstack(&(stack_t){.ss_sp = found.stack, .ss_size = sizeof found.stack},
                &found.usual_stack);
    handle(fatal_signals, G_N_ELEMENTS(fatal_signals), restore_and_raise);
    handle(deferred_signals, G_N_ELEMENTS(deferred_signals), defer);

    setlocale(LC_CTYPE, "");
    *console = (Console){.has_unicode = g_str_equal(nl_langinfo(CODESET), "UTF-8"),
                         .screen = newterm(NULL, stdout, stdin)};
    if (!console->screen) {
        release_signals();
        return error_set(error, "cannot set up the terminal; use --stdio to print");
    }
    compose_farewell();
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    mouseinterval(0);
    mousemask(BUTTON1_PRESSED | BUTTON1_RELEASED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
    if (colour && has_colors() && start_color() == OK && use_default_colors() == OK)
        console->colours = COLORS;
    getmaxyx(stdscr, console->height, console->width);
    return true;
}

void console_close(Console *console)
{
    endwin();
    release_signals();
    delscreen(console->screen);
    setlocale(LC_CTYPE, "C");
}

bool console_wait(int descriptor, int timeout_ms)
{
    struct pollfd watched[] = {
        {descriptor, POLLIN}, {STDIN_FILENO, POLLIN}, {found.deferred[0], POLLIN}};
    return poll(watched, G_N_ELEMENTS(watched), timeout_ms) > 0 && watched[0].revents;
}

/* Returns once the process is in the foreground again. */
static void suspend(void)
{
    endwin();
    struct sigaction ours;
    sigaction(SIGTSTP, &found.actions[SIGTSTP], &ours);
    raise(SIGTSTP);
    sigaction(SIGTSTP, &ours, NULL);
    /* In the background, this stops the process with SIGTTOU before it has drawn anything. */
    tcdrain(STDOUT_FILENO);
}

/* After a stop, another program may have had the terminal, in another size and other modes. */
static Gesture take_signal(Console *console, int number)
{
    if (number == SIGTSTP)
        suspend();
    else if (number == SIGCONT && !isendwin())
        reset_prog_mode();
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resize_term(size.ws_row, size.ws_col);
    clearok(curscr, TRUE);
    getmaxyx(stdscr, console->height, console->width);
    return (Gesture){GESTURE_RESIZE};
}

/* Events that came together are one key to curses, which hands out the latest first. */
static Gesture take_mouse(void)
{
    Gesture gesture = {GESTURE_NONE};
    for (MEVENT event; getmouse(&event) == OK;) {
        if (event.bstate & (BUTTON4_PRESSED | BUTTON5_PRESSED))
            gesture =
                (Gesture){GESTURE_WHEEL, event.bstate & BUTTON4_PRESSED ? PRESS_UP : PRESS_DOWN};
        else if (event.bstate & BUTTON1_PRESSED)
            gesture = (Gesture){GESTURE_CLICK, 0, event.x, event.y};
    }
    return gesture;
}

static Gesture take_function_key(int code)
{
    static const int keys[][2] = {
        {KEY_UP, PRESS_UP},         {KEY_DOWN, PRESS_DOWN},
        {KEY_LEFT, PRESS_LEFT},     {KEY_RIGHT, PRESS_RIGHT},
        {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_HOME, PRESS_HOME},     {KEY_END, PRESS_END},
        {KEY_DC, PRESS_DELETE},     {KEY_BACKSPACE, PRESS_BACKSPACE},
        {KEY_ENTER, PRESS_ENTER},   {KEY_BTAB, PRESS_BACK_TAB},
        {KEY_F(1), PRESS_F1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (code == keys[i][0])
            return (Gesture){GESTURE_KEY, keys[i][1]};
    }
    return code == KEY_MOUSE ? take_mouse() : (Gesture){GESTURE_NONE};
}

Gesture console_take(Console *console)
{
    char number;
    if (read(found.deferred[0], &number, 1) == 1)
        return take_signal(console, number);
    struct pollfd input = {STDIN_FILENO};
    if (poll(&input, 1, 0) > 0)
        return (Gesture){GESTURE_HANG_UP};
    wint_t code;
    for (int kind; (kind = get_wch(&code)) != ERR;) {
        Gesture gesture = {GESTURE_KEY, code == '\b' ? PRESS_BACKSPACE : (int)code};
        if (kind == KEY_CODE_YES)
            gesture = take_function_key((int)code);
        else if (code == PRESS_CONTROL('L'))
            gesture = take_signal(console, SIGWINCH);
        if (gesture.kind != GESTURE_NONE)
            return gesture;
    }
    return (Gesture){GESTURE_NONE};
}

void console_begin_frame(void)
{
    erase();
}

void console_end_frame(int x, int y)
{
    if (x >= 0)
        move(y, x);
    curs_set(x >= 0);
    refresh();
}
