import os
import stat

import pytest

from phonotrellis.outputs.files import remove_drafts, replacing

posix = pytest.mark.skipif(os.name != "posix", reason="needs permission bits")


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def test_abandoned_drafts_go_and_a_live_one_stays(tmp_path, write):
    others = {".other.0123456789ab.part", "out.part", ".out.part"}
    for name in *others, ".out.0123456789ab.part":
        write("half", name)
    with replacing(tmp_path / "out") as slow:
        slow.write(b"slow")
        with replacing(tmp_path / "out") as quick:
            quick.write(b"quick")
        remove_drafts(tmp_path / "out")
    assert set(os.listdir(tmp_path)) == {"out", *others}
    assert (tmp_path / "out").read_text() == "slow"


@posix
def test_a_draft_that_is_removed_before_it_is_locked_is_made_again(tmp_path, monkeypatch):
    import fcntl

    def lock_too_late(file, how):
        monkeypatch.undo()
        remove_drafts(tmp_path)
        fcntl.flock(file, how)

    monkeypatch.setattr(fcntl, "flock", lock_too_late)
    with replacing(tmp_path / "out") as file:
        file.write(b"new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"]


@posix
def test_a_file_is_as_private_as_its_example_from_the_start(tmp_path, write):
    model, resume = write("", "model"), write("", "resume")
    usual = mode(model)
    model.chmod(0o640)
    for path, like, expected in [
        (model, None, 0o640),
        (resume, model, 0o640),
        (tmp_path / "new", tmp_path / "absent", usual),
    ]:
        with replacing(path, like=like) as file:
            assert mode(file.name) == expected
        assert mode(path) == expected


@posix
def test_an_open_descriptor_is_added_to(write):
    log = write("earlier\n")
    with log.open("a") as held, replacing(f"/dev/fd/{held.fileno()}") as file:
        file.write(b"later\n")
    assert log.read_text() == "earlier\nlater\n"
