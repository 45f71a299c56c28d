/* The keys that work in every window. */
#include "views/tui/state.h"
#include "views/tui/windows.h"

static void go_back(Interface *interface)
{
    if (interface->stack->len > 1)
        interface_close(interface);
    else
        interface->is_over = true;
}

void commands_press(Interface *interface, int key)
{
    if (key == 'q')
        go_back(interface);
    else if (key >= '1' && key < '1' + TAB_COUNT)
        interface_show_tab(interface, (TabId)(key - '1'));
}
