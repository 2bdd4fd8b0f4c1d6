import shutil
from pathlib import Path

import pytest

from agent_eval.eval import InputError
from agent_eval.eval.cli.report import report
from agent_eval.eval.output.report import read_contents
from agent_eval.eval.output.report.frames import reels
from agent_eval.eval.play.blocking import wait_for
from support.reports import edited_copy


def reels_of(folder, limit_bytes):
    async def collect():
        return [reel async for reel in reels(read_contents([folder]).arms[0], limit_bytes)]

    return wait_for(collect())


def test_frames_become_copies_and_then_fewer_as_the_limit_falls(corridor):
    folder = edited_copy(corridor / "ahead", lambda _, episodes: episodes[0].update(success=True))
    found = {}
    for limit in (2_000_000, 600_000, 100_000):
        kept = reels_of(folder, limit)
        assert sum(len(url) for reel in kept for url in reel.urls) <= limit
        found[limit] = [(reel.block, reel.exact, len(reel.urls) == 8) for reel in kept]
    assert found == {
        2_000_000: [("0-1", True, True), ("0-0", True, True)],
        600_000: [("0-1", False, True), ("0-0", False, True)],
        100_000: [("0-1", False, False)],
    }


def test_frames_that_are_drawn_again_are_those_that_were_sent(corridor):
    folder = edited_copy(corridor / "turns")
    stored = reels_of(folder, 600_000)
    shutil.rmtree(folder / "frames")
    assert reels_of(folder, 2_000_000) == stored


def test_each_trial_has_its_own_frames(corridor):
    def second_trial(manifest, episodes):
        manifest["trials"] = 2
        episodes[1].update(task=episodes[0]["task"], trial=1)

    assert reels_of(edited_copy(corridor / "ahead", second_trial), 10**7) == reels_of(corridor / "ahead", 10**7)


def test_a_record_cannot_pull_in_a_file_from_outside_nor_a_frame_that_it_did_not_see(corridor, caplog):
    def mislead(_, episodes):
        for episode in episodes:
            episode["steps"][1].update(frame="../private.png", frame_sha256="0" * 64)

    shutil.copy(corridor / "ahead/frames/0/0/0000.png", "private.png")
    assert [len(reel.urls) for reel in reels_of(edited_copy(corridor / "ahead", mislead), 10**7)] == [1, 1]
    assert caplog.text.count("cannot be drawn again") == 1


def test_a_damaged_frame_is_named_and_leaves_no_half_page(corridor):
    folder = edited_copy(corridor / "ahead")
    (folder / "frames/1/0/0003.png").write_text("not an image")
    with pytest.raises(InputError, match=r"frames/1/0/0003\.png is damaged"):
        report(folder, out=Path("pages/report.html"))
    assert not list(Path("pages").iterdir())
