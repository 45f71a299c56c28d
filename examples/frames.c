/* A loop of frames with marks, in which every tenth frame is slow:
 *
 *     cc -O2 -g frames.c -o frames
 *     sonde record ./frames
 *     sonde report --marks
 */
#include <sonde/mark.h>

#include <stdio.h>
#include <unistd.h>

static void work(long steps)
{
    for (volatile long step = 0; step < steps; step++)
        continue;
}

static void lay_out(int frame)
{
    SONDE_MARK_SCOPE("layout");
    if (frame % 10 == 0) {
        sonde_mark("cache emptied");
        work(8000000);
    }
    work(500000);
}

static void paint(void)
{
    SONDE_MARK_SCOPE("paint");
    work(1500000);
}

int main(void)
{
    for (int frame = 0; frame < 40; frame++) {
        SondeMark mark = sonde_mark_begin("frame");
        lay_out(frame);
        paint();
        char detail[32];
        snprintf(detail, sizeof detail, "number %d", frame);
        sonde_mark_end_with(&mark, detail);
        usleep(8000);
    }
    return 0;
}
