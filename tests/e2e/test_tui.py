"""The terminal interface, driven in tmux on recordings whose answers are known."""

import pytest

from harness.stage import Stage
from harness.tmux import Screen


@pytest.fixture
def known(program):
    stage = Stage(program, ["main", "parse", "scan", "solve", "step"])
    for stack, count in [("main solve step", 41), ("main parse scan", 23), ("main solve", 5),
                         ("main solve solve step+8", 17), ("main parse step", 12), ("main", 2)]:
        stage.sample(stack, count, period=1000)
    stage.data.write()
    return stage


def test_list(sonde, known):
    screen = Screen(sonde, "report", "--tui", "--view", "flat")
    print(screen.expect(r"5\.0% .* 63\.0% .*solve"))
    screen.press("Down")
    screen.expect("scan", selected=True)
    screen.quit()
